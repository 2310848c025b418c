#!lua
-- Gives monitors the past that an export holds. One with a past of its own keeps that instead.
-- ARGV: for each monitor its id, when it was exported, its live record, history, incidents, last failure,
--       and as JSON the reporters that its recent results name by position
-- Result: the ids that were left as they were
-- uses: live index history incidents reporters

local numbers = {}

local function renumbered(recent, reporters)
  local entries = {}
  for start = 1, #recent, RECENT_SIZE do
    local reporter = reporters[struct.unpack('<I2', recent, start + RECENT_SIZE - 2)]
    if reporter and not numbers[reporter] then numbers[reporter] = reporter_number(reporter) end
    entries[#entries + 1] = string.sub(recent, start, start + RECENT_SIZE - 3)
      .. struct.pack('<I2', reporter and numbers[reporter] or 0)
  end
  return table.concat(entries)
end

-- The few checks that a running fleet has made since an import was interrupted are no past to keep.
local function has_own_past(m, exported_at)
  if redis.call('HEXISTS', K.history, m.id) + redis.call('HEXISTS', K.incidents, m.id) > 0 then return true end
  if m.recent == '' then return false end
  local oldest = struct.unpack('<I4', m.recent, #m.recent - RECENT_SIZE + 1)
  return #m.recent == RECENT_KEPT * RECENT_SIZE or oldest < floor(exported_at / 1000)
end

local function restore_incidents(id, text)
  if text == '' then return end
  redis.call('HSET', K.incidents, id, text)
  local entries = {}
  for start, ended in string.gmatch('\n' .. text, '\n(%d+)\t(%d+)') do
    append(entries, ended == '0' and '+inf' or ended, id .. ' ' .. start)
  end
  call_with('ZADD', K.timeline, entries)
end

local function restore(present, exported_at, live, history, incidents, failure, reporters)
  local id = present.id
  local m = decode_live(id, live)
  if history ~= '' then redis.call('HSET', K.history, id, history) end
  if failure ~= '' then redis.call('HSET', K.failures, id, failure) end
  restore_incidents(id, incidents)
  if present.state == PAUSED or m.state >= PAUSED then
    -- Paused on one side only, its state then says nothing of now.
    end_cover(m, min(exported_at, now))
    update_incident(m, exported_at)
    if m.state ~= present.state then m.state, m.since, m.verdict_at = present.state, now, now end
    m.alert, m.streak, m.flapping, m.stale_told = 0, 0, false, false
  end
  for _, field in ipairs({'interval', 'timeout', 'phase', 'failures', 'recoveries'}) do m[field] = present[field] end
  m.recent, m.avoid, m.failer, m.stale = renumbered(m.recent, cjson.decode(reporters)), 0, 0, false
  if mark_at(m) > 0 then redis.call('ZADD', K.watch, digits(mark_at(m)), id) end
  index_move(m, rank_of(present))
  redis.call('HSET', K.live, id, encode_live(m))
end

local left = {}
for position = 2, #ARGV, 7 do
  local id, exported_at = ARGV[position], tonumber(ARGV[position + 1])
  local present = decode_live(id, redis.call('HGET', K.live, id))
  if present and present.state ~= RETIRED and not has_own_past(present, exported_at) then
    restore(present, exported_at, unpack(ARGV, position + 2, position + 6))
  else
    left[#left + 1] = id
  end
end
return left
