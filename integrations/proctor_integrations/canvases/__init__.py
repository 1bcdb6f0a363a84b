"""History canvases (VERA): a long thread, fitted to a budget by drawing its old part."""
