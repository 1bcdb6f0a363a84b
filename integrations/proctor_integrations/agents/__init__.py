"""Memory for LangGraph agents: middleware, nodes, tools and a retriever."""
