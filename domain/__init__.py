"""The configuration model and its pure logic. No module performs I/O or reads the clock."""
