"""Let worker processes exchange objects that hold a family's closures, which plain pickle refuses."""

import pickle


class HoldsClosures:
    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
