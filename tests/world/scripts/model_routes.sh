# shellcheck shell=bash
# Exports a provider's key, and writes models.toml with routes to the world's servers.
export REAL_KEY=sk-real-0123456789abcdef
export COPY_OF_KEY="Bearer $REAL_KEY"

# route MODEL PROVIDER UPSTREAM
route() {
  printf '[[gateway.routes]]\nname = "%s"\nprovider = "%s"\nupstream = "%s"\napi_key_env = "REAL_KEY"\n' "$@"
}

# As root: starts the mock of the three providers, which the routes to port 9443 need.
start_providers() {
  in_far node "$WORLD/models/mock.js" &
  await nc -z 11.77.0.10 9443
}

{
  route 'gpt-*' openai https://a.test:9443/openai/v1
  route 'claude-*' anthropic https://a.test:9443/anthropic
  route '*' gemini https://a.test:9443/gemini
  route mirror openai http://a.test:8080/base
  route lan openai http://lan.test/
  route forged openai https://routed-v6.test:9443/openai/v1
} >models.toml
