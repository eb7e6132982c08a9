"""Gives an arm the software by the method that its `delivery` names, and verifies that method."""
