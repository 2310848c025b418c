#!lua
-- The clock's step: puts monitors that are due on their queues.
-- ARGV: the most to look at, and the longest that the clock may rest, in milliseconds
-- Result: for how many milliseconds it may rest; 0 if more are due now
-- uses: live tasks

-- A monitor that is checked this rarely can wait out the longest rest, and travel with a few others.
local PATIENT_INTERVAL, LOOK_AHEAD = 600000, 20
local heads, workers = {}, nil

-- Tickets rise along a queue, so a task is still on it exactly when its ticket is not below the head's.
local function still_queued(task)
  local queue = queue_of(task)
  if heads[queue] == nil then
    local head = redis.call('LINDEX', queue, 0)
    heads[queue] = head and parse_task(head) or math.huge
  end
  return task.lease == 0 and task.ticket >= heads[queue]
end

-- Who should test the word of this reporter: another location, or else another worker, or else the same.
-- A worker serves its own queue first, so a recheck does not wait behind thousands of hanging sites.
local function second_opinion(reporter)
  workers = workers or live_workers()
  local name, location = string.match(redis.call('HGET', K.reporters, reporter) or '', '^(.*)\n(.*)$')
  local elsewhere, beside, same = {}, {}, {}
  for _, worker in ipairs(workers) do
    table.insert(worker.name == name and same or worker.location == location and beside or elsewhere, worker.name)
  end
  local choice = #elsewhere > 0 and elsewhere or #beside > 0 and beside or same
  return #choice > 0 and choice[last_ticket % #choice + 1] or nil
end

local function meet_again(task)
  if task.lease > now then return look_again(task.id, task.lease, task.mark_at) end
  count_missed(task)
  if task.worker ~= '' then
    redis.call('LREM', queue_of(task), 1, digits(task.ticket) .. ' ' .. task.id)
    issue(task)
  elseif still_queued(task) then
    await_claim(task)
  else
    issue(task)
  end
end

local function start(id, due, live)
  -- Only the fields that are needed, since decoding all would be most of the clock's work.
  local interval, timeout, _, state, lane, latency, avoid, _, _, flags, _, _, verdict_at =
    struct.unpack('<I4I4I4BBI2I2BBBI6dd', live)
  local m = {state = state, stale = flags % 4 >= 2, verdict_at = verdict_at, interval = interval, timeout = timeout}
  local task = {id = id, ticket = 0, due = due, lease = 0, mark_at = mark_at(m), interval = interval,
    timeout = timeout, latency = latency, counted = 0, lane = lane, worker = ''}
  issue(task, avoid > 0 and second_opinion(avoid) or nil)
end

local due = redis.call('ZRANGE', K.due, '-inf', digits(now), 'BYSCORE', 'LIMIT', '0', ARGV[2], 'WITHSCORES')
local ids = {}
for position = 1, #due, 2 do ids[#ids + 1] = due[position] end
local lives, tasks = call_with('HMGET', K.live, ids), call_with('HMGET', K.tickets, ids)

for position, id in ipairs(ids) do
  local task = decode_task(id, tasks[position])
  if not is_live(lives[position]) then
    set_aside_as_corrupt(id)
  elseif task then
    meet_again(task)
  else
    start(id, max(tonumber(due[2 * position]), 0), lives[position])
  end
end
write_tasks()

if #ids == tonumber(ARGV[2]) then return 0 end

local upcoming = redis.call('ZRANGE', K.due, '-inf', digits(now + ARGV[3]), 'BYSCORE', 'LIMIT', '0', LOOK_AHEAD, 'WITHSCORES')
for position = 1, #upcoming, 2 do
  local live = redis.call('HGET', K.live, upcoming[position])
  if position == 2 * LOOK_AHEAD - 1 or not is_live(live) or struct.unpack('<I4', live) < PATIENT_INTERVAL then
    return max(upcoming[position + 1] - now, 1)
  end
end
return tonumber(ARGV[3])
