"""Turns files and request bodies into batches.

A reader in formats/ or protocols/ makes an `InputTable` of the bytes. validation.py then makes a model's
batch of that table, with the converters in values/. batch.py defines the columns of a batch.
"""
