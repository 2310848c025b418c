#!lua
-- Gives a location its token.
-- Result: '' if it has this token now, or else 'exists' or 'full'
-- uses: join_tokens

require_store()
local current = digest_of(location)
if current then return current == digest and '' or 'exists' end
if redis.call('HLEN', K.join_tokens) >= limit then return 'full' end
redis.call('HSET', K.join_tokens, digest, grant)
return ''
