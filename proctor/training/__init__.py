"""`proctor train`: VizoMem's recipe for ColGlyph, on any Hugging Face vision-language backbone."""
