"""Questionnaire scales: their items, scores and reliability."""
