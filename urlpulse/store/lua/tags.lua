#!lua flags=no-writes
-- Lists the tags in use, by leaping through the index.
-- ARGV: the most to list

local tags, from = {}, '[ '
while #tags < tonumber(ARGV[2]) do
  local entry = redis.call('ZRANGE', K.index, from, '+', 'BYLEX', 'LIMIT', '0', '1')[1]
  if not entry then break end
  tags[#tags + 1] = string.match(entry, '^%Z*')
  from = '[' .. tags[#tags] .. '\1'
end
return tags
