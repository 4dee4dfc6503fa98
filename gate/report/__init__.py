"""Result -> text. Pure."""
