"""Fitting a recogniser to a knowledge base."""
