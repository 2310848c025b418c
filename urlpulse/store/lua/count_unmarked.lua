#!lua flags=no-writes
-- Result: how many monitors are stale, but not yet marked so in the index

return redis.call('ZCOUNT', K.fresh, '-inf', '(' .. digits(now))
