"""OpenAI's Chat Completions, which Azure and servers such as vLLM also speak, and its Responses API."""

import json

from tests.providers.wire import Said, check_image, check_template, decoded, events, require


def _parts(said, content, text_types):
    for part in [{"type": text_types[0], "text": content}] if isinstance(content, str) else content or []:
        require(isinstance(part, dict), "Invalid type for a content part: expected an object, but got a string.")
        if part["type"] in text_types:
            known = {"type", "text", "annotations", "id", "logprobs"}
            known |= set() if part["type"] == "output_text" else {"prompt_cache_breakpoint"}
            require(part.keys() <= known, f"Unknown key in {list(part)}.")
            said.texts.append(part["text"])
            continue
        require(said.role == "user", f"A {part['type']} part is only allowed in a message with the role 'user'.")
        if part["type"] in ("image_url", "input_image"):
            url = part["image_url"] if part["type"] == "input_image" else part["image_url"]["url"]
            said.images.append(check_image(decoded(url), url[:30], 20_000_000))
        else:
            require(part["type"] in ("file", "input_file"), f"Invalid value: {part['type']!r}.")
            file = part.get("file", part)
            require(file.get("filename"), "Missing required parameter: 'filename'.")
            require(file["file_data"].startswith("data:application/pdf;"), "Expected a PDF in 'file_data'.")
            said.pdfs.append(decoded(file["file_data"]))
    return said


class ChatCompletions:
    def read(self, path, body, headers):
        messages = []
        for message in body["messages"]:
            said = _parts(Said(message["role"]), message.get("content"), ("text",))
            said.calls = [call["id"] for call in message.get("tool_calls", [])]
            said.results = [message["tool_call_id"]] if said.role == "tool" else []
            messages += [said] if said.role not in ("system", "developer") else []
        model = body.get("model") or ""
        check_template(model, messages)
        is_open = "gpt" not in model and "/deployments/" not in path
        require(not (is_open and any(said.pdfs for said in messages)), "Unknown part type: file.")
        return model, messages

    def write(self, path, body, reply):
        calls = [
            {"index": index, "id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for index, (key, name, args) in enumerate(reply.calls)
        ]
        message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": calls} if calls else {})
        tokens = reply.input_tokens, reply.output_tokens
        usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
        head = {"id": f"chatcmpl-{reply.id}", "created": 1, "model": reply.model}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        if not body.get("stream"):
            return head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
        head["object"] = "chat.completion.chunk"
        chunks = [head | {"choices": [{"index": 0, "delta": message}]}, head | {"choices": [end | {"delta": {}}]}]
        counted = [head | {"choices": [], "usage": usage}] * bool(body.get("stream_options", {}).get("include_usage"))
        return events(*chunks, *counted) + b"data: [DONE]\n\n"

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error"}}


class Responses(ChatCompletions):
    def read(self, path, body, headers):
        messages = []
        for item in body["input"]:
            if item.get("type") == "function_call":
                messages += [] if messages[-1].role == "assistant" else [Said("assistant")]
                messages[-1].calls.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                messages.append(_parts(Said("tool", results=[item["call_id"]]), item["output"], ("input_text",)))
            elif item["role"] not in ("system", "developer"):
                kind = "output_text" if item["role"] == "assistant" else "input_text"
                messages.append(_parts(Said(item["role"]), item["content"], (kind,)))
        return body["model"], messages

    def write(self, path, body, reply):
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        message = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "status": "completed"}
        output = [
            {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": name, "arguments": json.dumps(args)}
            for key, name, args in reply.calls
        ] or [message | {"content": [text]}]
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        usage |= {"total_tokens": sum(usage.values()), "input_tokens_details": {"cached_tokens": 0}}
        head = {"id": f"resp_{reply.id}", "object": "response", "created_at": 1, "model": reply.model, "tools": []}
        head |= {"parallel_tool_calls": True, "tool_choice": "auto"}
        whole = head | {"status": "completed", "output": output, "usage": usage}
        if not body.get("stream"):
            return whole
        stream = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(output):
            place, is_call = {"output_index": index, "item_id": item["id"]}, "arguments" in item
            empty = item | ({"arguments": ""} if is_call else {"content": []})
            kind = "response.function_call_arguments.delta" if is_call else "response.output_text.delta"
            stream += [
                {"type": "response.output_item.added", "output_index": index, "item": empty},
                {"type": kind, "content_index": 0, "delta": item.get("arguments", reply.text), **place},
                {"type": "response.output_item.done", "output_index": index, "item": item},
            ]
        return events(*stream, {"type": "response.completed", "response": whole})
