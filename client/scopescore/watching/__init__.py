"""Scoring a folder while another program fills it."""
