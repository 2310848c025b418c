#!lua flags=no-writes
-- Reads what tells the cause of an outage, for `most` of the tag's monitors that are down, spread over them all.
-- Result: JSON, which is far quicker to read than as many replies: a `Failing` of store/causes.py for each
-- uses: conditions States

local GOLDEN_RATIO = 0.618034  -- an even stride would keep step with names that take turns between servers
local start = '[' .. tag .. '\0' .. DOWN
local count = redis.call('ZLEXCOUNT', K.index, start, '(' .. tag .. '\0' .. DOWN + 1)
local first, entries = redis.call('ZLEXCOUNT', K.index, '-', '(' .. string.sub(start, 2)), {}
if count == 0 then return '[]' end
if count <= most then
  entries = redis.call('ZRANGE', K.index, first, first + count - 1)
else
  for part = 0, most - 1 do
    local from, to = floor(part * count / most), floor((part + 1) * count / most)
    local place = first + from + floor((to - from) * (part * GOLDEN_RATIO % 1))
    entries[part + 1] = redis.call('ZRANGE', K.index, place, place)[1]
  end
end

local ids, rows = ids_of(entries), {}
local lives, records = call_with('HMGET', K.live, ids), call_with('HMGET', K.monitors, ids)
for position, id in ipairs(ids) do
  local live = lives[position] or ''
  local results = string.byte(live, RECENT_COUNT_AT) or 0
  local last_at = LIVE_SIZE + results * RECENT_SIZE + 1
  local label, tags = string.match(records[position] or '', '^([^\n]*)\n([^\n]*)')
  if label and results > 0 and #live >= last_at then
    rows[#rows + 1] = {id, outcome_of(live), string.match(live, LAST_ADDRESS, last_at) or '', label, tags}
  end
end
return #rows > 0 and cjson.encode(rows) or '[]'
