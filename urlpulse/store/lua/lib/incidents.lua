-- A monitor's incidents are lines, newest first: `<start>\t<end or 0>\t<in maintenance>\t<reason>\t<detail>`.
-- The timeline lists those of the whole shard as `<id> <start>`, scored by their end.

local INCIDENTS_KEPT = 200

local function incident_lines(id)
  local lines = {}
  for line in string.gmatch(redis.call('HGET', K.incidents, id) or '', '[^\n]+') do lines[#lines + 1] = line end
  return lines
end

-- Keeps the newest `count` of the lines, and forgets the others.
local function keep_incidents(id, lines, count)
  for position = #lines, count + 1, -1 do
    redis.call('ZREM', K.timeline, id .. ' ' .. string.match(table.remove(lines, position), '^%d*'))
  end
  if #lines > 0 then
    redis.call('HSET', K.incidents, id, table.concat(lines, '\n'))
  else
    redis.call('HDEL', K.incidents, id)
  end
end

local function open_incident(m, reason_and_detail)
  local lines = incident_lines(m.id)
  table.insert(lines, 1, digits(m.since) .. (m.held and '\t0\t1\t' or '\t0\t0\t') .. reason_and_detail)
  keep_incidents(m.id, lines, INCIDENTS_KEPT)
  redis.call('ZADD', K.timeline, '+inf', m.id .. ' ' .. digits(m.since))
end

-- Brings the open incident's line up to date, and closes it if `ended` is not 0.
local function update_incident(m, ended)
  local lines = incident_lines(m.id)
  local start, rest = string.match(lines[1] or '', '^(%d+)\t0\t%d(.*)')
  if not start then return end
  if ended > 0 then ended = max(ended, tonumber(start)) end  -- the time may have been set back
  lines[1] = start .. '\t' .. digits(ended) .. (m.held and '\t1' or '\t0') .. rest
  keep_incidents(m.id, lines, INCIDENTS_KEPT)
  if ended > 0 then redis.call('ZADD', K.timeline, digits(ended), m.id .. ' ' .. start) end
end

local function forget_past(id)
  keep_incidents(id, incident_lines(id), 0)
  for _, key in ipairs({K.live, K.history, K.failures}) do redis.call('HDEL', key, id) end
  redis.call('ZREM', K.retired, id)
end
