"""What real jobs say about their arms."""
