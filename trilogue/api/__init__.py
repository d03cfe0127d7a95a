"""The faces that the operations show to the outside."""
