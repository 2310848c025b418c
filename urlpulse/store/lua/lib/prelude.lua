-- Runs before every script. ARGV[1] is the shard count that the caller believes in.

local FORMAT = '1'
local meta = redis.call('HMGET', K.meta, 'format', 'shards', 'ticket', 'maintenance')
if meta[1] and (meta[1] ~= FORMAT or meta[2] ~= ARGV[1]) then
  return redis.error_reply('OTHERSTORE the format or the shard count differs')
end

local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)
local floor, min, max = math.floor, math.min, math.max

local OVERDUE_MS = 1000  -- a clock that runs is never this late

local function require_store()
  if not meta[1] then error(redis.error_reply('NOSTORE the shard is empty')) end
end

-- Joining a number to a string keeps only 14 digits.
local function digits(number)
  return string.format('%d', number)
end

-- One command for a whole batch costs Redis far less than one for each monitor.
local function call_with(command, key, list)
  if #list == 0 then return {} end
  return redis.call(command, key, unpack(list))
end

local function append(list, first, second)
  local length = #list
  list[length + 1], list[length + 2] = first, second
end
