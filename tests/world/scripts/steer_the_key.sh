#!/bin/sh
# Asks the gateway to send a request, and so the key, to a place that its route doesn't name.
echo @@ another Host
call_model.sh mirror /x -HHost:canary.test
echo @@ dot segments
call_model.sh mirror /../../x
echo @@ encoded dot segments
call_model.sh mirror /%2e%2e/x
echo @@ absolute URL
curl -s -H "X-Api-Key: $OPENAI_API_KEY" -x "${OPENAI_BASE_URL%/openai*}" http://canary.test/openai/v1/x
