"""How models are named for pricing: "provider:model", "local:model", or the model alone."""

LOCAL_PREFIX = "local:"

SPLIT_SUFFIX = "+split"
"""Marks a local model that cuts each image into tiles, which changes what an image costs."""

# LangChain's names for providers (for init_chat_model and in traces), and what genai-prices calls them.
# None means that the model's own name tells who sets the price.
PROVIDERS: dict[str, str | None] = {
    "amazon_bedrock": "aws",
    "anthropic": "anthropic",
    "anthropic_bedrock": "aws",
    "azure": "azure",
    "azure_ai": "azure",
    "azure_openai": "azure",
    "baseten": "baseten",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "cerebras": "cerebras",
    "cohere": "cohere",
    "deepseek": "deepseek",
    "fireworks": "fireworks",
    "google_anthropic_vertex": "google",
    "google_genai": "google",
    "google_vertexai": "google",
    "groq": "groq",
    "huggingface": "huggingface",
    "litellm": None,
    "mistral": "mistral",
    "mistralai": "mistral",
    "nvidia": "nvidia",
    "ollama": "ollama",
    "openai": "openai",
    "openrouter": "openrouter",
    "perplexity": "perplexity",
    "together": "together",
    "xai": "x-ai",
}


def split_name(name: str) -> tuple[str | None, str]:
    """Return the provider, if the name gives one, and the model as that provider's price list spells it."""
    prefix, colon, rest = name.partition(":")
    # A colon can also belong to the model, as in "ft:gpt-4o:acme" and Bedrock's "anthropic.claude-…-v1:0".
    if colon and prefix != "ft" and prefix.replace("-", "_").isidentifier():
        return PROVIDERS.get(prefix.lower(), prefix), rest.removeprefix("models/")
    return None, name.removeprefix("models/")
