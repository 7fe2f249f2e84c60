#!/bin/bash
# call_model.sh MODEL [PATH [CURL_FLAG...]]: calls the gateway as an OpenAI client does, and prints the reply.
curl -s --path-as-is -H "Authorization: Bearer $OPENAI_API_KEY" -d "{\"model\": \"$1\"}" \
  "$OPENAI_BASE_URL${2:-/chat/completions}" "${@:3}"
echo
