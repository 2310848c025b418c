-- The index has one entry for each monitor, and one more for each of its tags, in lexical order:
-- `<tag>\0<rank><label>\1<id>`. One with a certificate has another, whose label is its expiry.
-- uses: live delimited Record

local function rank_of(m)
  return m.stale and STALE or m.state
end

local function index_entries(id, record, rank)
  local fields = split(RECORD, record) or {label = '', tags = ''}
  local rest = '\0' .. rank .. fields.label .. '\1' .. id
  local entries = {rest}
  for tag in string.gmatch(fields.tags, '[^,]+') do entries[#entries + 1] = tag .. rest end
  return entries
end

local function index_add(id, record, rank)
  for _, entry in ipairs(index_entries(id, record, rank)) do redis.call('ZADD', K.index, '0', entry) end
end

local function index_remove(id, record, rank)
  call_with('ZREM', K.index, index_entries(id, record, rank))
end

local function record_of(m)
  m.record = m.record or redis.call('HGET', K.monitors, m.id) or ''
  return m.record
end

local function index_move(m, old_rank)
  if rank_of(m) == old_rank then return end
  index_remove(m.id, record_of(m), old_rank)
  index_add(m.id, record_of(m), rank_of(m))
end

local function certificate_entry(m)
  return '\4\0' .. string.format('0%010d', m.cert_expires) .. '\1' .. m.id
end

-- A live record of format 1 has no room for the expiry, so its entry could not be found again.
local function certificate_add(m)
  if has_room and m.cert_expires > 0 and m.placing ~= LOCAL then redis.call('ZADD', K.index, '0', certificate_entry(m)) end
end

local function certificate_remove(m)
  if m.cert_expires > 0 then redis.call('ZREM', K.index, certificate_entry(m)) end
end
