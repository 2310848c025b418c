-- A monitor's live record: a fixed head, its recent results, and the rest of its last result as text.
-- store/layout.py reads the same bytes. Times and spans are milliseconds.

-- States, in the order in which the index lists them. STALE is a flag on PENDING or UP.
local DOWN, STALE, PENDING, UP, PAUSED, RETIRED = 0, 1, 2, 3, 4, 5
local FAST_LANE, SLOW_LANE, DOWN_LANE = 0, 1, 2
local LIVE, LIVE_SIZE = '<I4I4I4BBI2I2BBBBBBBI2dddddI4I4I4I4f', 87
local RECENT, RECENT_SIZE, RECENT_KEPT = '<I4I2I2I2', 10, 32

local function is_live(bytes)
  if not bytes or #bytes < LIVE_SIZE then return false end
  local interval, _, _, state, lane = struct.unpack('<I4I4I4BB', bytes)
  return interval >= 1000 and state <= RETIRED and lane <= DOWN_LANE
end

-- The fields that do not explain themselves:
--   latency     of the last up result, coded
--   since       when the state began
--   verdict_at  the last up or down result; staleness counts from here
--   streak      results in a row that speak against the state; streak_at and failer are the first one's
--   avoid       the reporter whose word the next check should test
--   alert       the start of the incident under which an alert is open, or 0
--   flips       changes of state that came close upon each other
--   cert_at     the expiry last warned of; cert_stage is how many thresholds deep
--   settled     time before this is counted in the history
--   hour        the one that is not yet in the history, with its up, down and mean
--   covering    the last verdict speaks for the time since
--   held        the open incident has lain wholly within maintenance
--   unsure      the last result was unknown
-- A table of this size is costly to make and collect, so a loop passes in the same `m` each time.
local function decode_live(id, bytes, m)
  if not is_live(bytes) then return nil end
  local flags, count
  m = m or {}
  m.interval, m.timeout, m.phase, m.state, m.lane, m.latency, m.avoid, m.failures, m.recoveries, flags, m.streak,
    m.flips, m.cert_stage, count, m.failer, m.since, m.verdict_at, m.settled, m.streak_at, m.alert, m.cert_at,
    m.hour, m.up, m.down, m.mean = struct.unpack(LIVE, bytes)
  m.covering, m.stale, m.stale_told, m.flapping = flags % 2 >= 1, flags % 4 >= 2, flags % 8 >= 4, flags % 16 >= 8
  m.held, m.cert_told, m.unsure = flags % 32 >= 16, flags % 64 >= 32, flags % 128 >= 64
  local recent_end = LIVE_SIZE + count * RECENT_SIZE
  m.recent, m.last = string.sub(bytes, LIVE_SIZE + 1, recent_end), string.sub(bytes, recent_end + 1)
  m.id, m.record = id, false
  return m
end

local function encode_live(m)
  local flags = (m.covering and 1 or 0) + (m.stale and 2 or 0) + (m.stale_told and 4 or 0)
    + (m.flapping and 8 or 0) + (m.held and 16 or 0) + (m.cert_told and 32 or 0) + (m.unsure and 64 or 0)
  return struct.pack(LIVE, m.interval, m.timeout, m.phase, m.state, m.lane, m.latency, m.avoid, m.failures,
    m.recoveries, flags, m.streak, m.flips, m.cert_stage, #m.recent / RECENT_SIZE, m.failer, m.since,
    m.verdict_at, m.settled, m.streak_at, m.alert, m.cert_at, m.hour, m.up, m.down, m.mean)
    .. m.recent .. m.last
end

local function new_live(id)
  return decode_live(id, struct.pack('<I4I4I4B', 1000, 0, 0, RETIRED) .. string.rep('\0', LIVE_SIZE - 13))
end

local function stale_at(m)
  return m.verdict_at + 3 * m.interval + m.timeout
end

-- When the index must be told that the monitor is stale; 0 if never, as things stand.
local function mark_at(m)
  return (m.state == UP or m.state == PENDING) and not m.stale and stale_at(m) or 0
end

local function slot_after(m, moment)
  return moment - (moment - m.phase) % m.interval + m.interval
end

-- Latency in two bytes: tenths of a millisecond up to 3 s, and steps of 10 ms from there.
local function code_latency(ms)
  return min(ms < 3000 and ms * 10 or 30000 + (ms - 3000) / 10, 65535)
end

local function latency_ms(code)
  return code < 30000 and code / 10 or 3000 + (code - 30000) * 10
end
