-- A task is `<ticket> <id>` on a queue, and while it is out, a record in `tickets`. Its table here also has
-- the schedule from its monitor's state, under the names that `State` gives.

local LEASE_MARGIN = 5000
local last_ticket = tonumber(stored_ticket) or 0
local queued, queue_order, task_writes, due_writes, watch_writes, missed, fell_behind

local function clear_writes()
  queued, queue_order, task_writes, due_writes, watch_writes, missed, fell_behind = {}, {}, {}, {}, {}, 0, false
end
clear_writes()

local TASK, TASK_SIZE = '<ddddI4BBBBB', 41  -- and then `worker`

-- A task that is not out yet; nil if the state is corrupt.
-- A table of this size is costly to make and collect, so a loop passes in the same `task` each time.
local function new_task(id, state, task)
  if not state or #state < HEAD_SIZE then return nil end
  task = task or {}
  task.goes_stale_at, task.state, task.interval, task.timeout, task.phase, task.address, task.landing, task.latency,
    task.recheck_of, task.lane, task.unrepeatable, task.placing = struct.unpack('<i8c1I4I4I4i8i8I2I2BBB', state, SCHEDULE_AT)
  task.confirms = task.recheck_of > 0 and string.byte(state, WAS_UNKNOWN_AT) == 0  -- a failure, which an alert waits for
  task.id, task.ticket, task.due, task.waiting, task.is_unattended = id, 0, 0, NOT_WAITING, false
  task.lease = 0  -- until when the worker that claimed it may take
  task.waits_at = 0  -- its address or its landing
  task.counted = 0  -- missed slots that are already in the count
  task.queue = 0  -- which of its lane's QUEUES
  task.located = 0  -- 1 once a worker has looked up its address
  task.again = 0  -- 1 if "check now" was asked for while it ran
  task.worker = ''  -- whose own queue it is on: a worker's name, or a mark and a location's
  return task.interval >= 1000 and LANES[task.lane] and task
end

-- Fills in the task that is out, if one is.
local function with_record(task, bytes)
  if not task or not bytes or #bytes < TASK_SIZE then return nil end
  task.ticket, task.due, task.lease, task.waits_at, task.counted, task.lane, task.queue, task.waiting, task.located, task.again =
    struct.unpack(TASK, bytes)
  task.worker = string.sub(bytes, TASK_SIZE + 1)
  return LANES[task.lane] and task
end

local function store_task(task)
  append(task_writes, task.id, struct.pack(TASK, task.ticket, task.due, task.lease, task.waits_at, task.counted, task.lane,
    task.queue, task.waiting, task.located, task.again) .. task.worker)
end

local function read_task(id)
  local bytes = redis.call('HGET', K.tickets, id)
  return bytes and with_record(new_task(id, redis.call('HGET', K.states, id)), bytes)
end

local function task_text(task)
  return digits(task.ticket) .. ' ' .. task.id
end

local function parse_task(text)
  local ticket, id = string.match(text, '^(%d+) (.+)$')
  return tonumber(ticket) or 0, id or ''
end

-- The task that `text` stands for, unless its ticket is no longer the current one.
local function current_task(text)
  local ticket, id = parse_task(text)
  local task = read_task(id)
  return task and task.ticket == ticket and task or nil
end

local function shared_queue(task)
  return QUEUES[LANES[task.lane]][task.queue + 1] or LANES[task.lane]
end

local function queue_of(task)
  return K.queue .. shared_queue(task) .. (task.worker == '' and '' or ':' .. task.worker)
end

-- Hanging checks have three queues: for monitors that are down, for those not yet down, and for the many
-- checks of a crowded address.
local function choose_lane(task, lane)
  local a = lane == DOWN_LANE and find_address(task.address)
  task.lane, task.queue = lane, a and (is_crowded(a) and 2 or task.state == DOWN and 0 or 1) or 0
end

local function is_for_one_worker(task)
  return task.worker ~= '' and not is_location(task.worker)
end

local function count_missed(task)
  local passed = floor((now - task.due) / task.interval)
  if passed <= task.counted then return end
  missed, task.counted = missed + passed - task.counted, passed
  fell_behind = fell_behind or (task.lane ~= DOWN_LANE and task.waiting == NOT_WAITING and not task.is_unattended)
end

local function next_slot(task)
  return now - (now - task.phase) % task.interval + task.interval
end

-- Has the clock look at a monitor at `moment`. One that would be stale by then is put under watch;
-- any other can only become stale by being overdue, which is how `mark_stale` finds it.
local function look_again(id, moment, goes_stale_at)
  append(due_writes, digits(moment), id)
  if goes_stale_at > 0 and goes_stale_at <= moment + OVERDUE_MS then append(watch_writes, digits(goes_stale_at), id) end
end

-- The clock comes back before any lease could end, so a claim need not touch the schedule.
local function await_claim(task)
  store_task(task)
  local wait = min(task.timeout + LEASE_MARGIN, is_for_one_worker(task) and 10000 or min(task.interval, 30000))
  look_again(task.id, now + wait, task.goes_stale_at)
end

-- It waits until the clock releases it, or until its next slot, which is part of the steady rate.
-- Those that confirm a failure are released first, and then whichever check is nearest to missing a slot.
local function wait_for_address(a, task)
  task.waiting, task.waits_at, task.worker = WAITING, tonumber(a.field), ''
  store_task(task)
  look_again(task.id, min(next_slot(task), now + 30000), task.goes_stale_at)
  redis.call('ZADD', K.waiting .. a.field, digits(task.due + (task.confirms and 0 or task.interval)), task.id)
  if not a.is_listed then redis.call('ZADD', K.paced, 'LT', digits(max(a.all_at - 1000, now)), a.field) end
  a.has_waiting, a.is_listed, changed_addresses[a] = true, true, true
end

local function stop_waiting(task)
  if task.waiting == WAITING then redis.call('ZREM', K.waiting .. digits(task.waits_at), task.id) end
  task.waiting = NOT_WAITING
end

-- Its text stays on a queue that may be long; tidy.lua clears it if no worker does.
local function leave_queue(task)
  if is_for_one_worker(task) then return redis.call('LREM', queue_of(task), 1, task_text(task)) end
  redis.call('HSET', K.meta, 'void:' .. string.sub(queue_of(task), #K.queue + 1), digits(last_ticket))
end

local function cancel_task(id)
  local task = with_record({id = id}, redis.call('HGET', K.tickets, id))
  redis.call('HDEL', K.tickets, id)
  if task and task.lease == 0 then
    if task.waiting == WAITING then stop_waiting(task) else leave_queue(task) end
  end
end

local function issue(task, worker)
  if task.waiting == WAITING then stop_waiting(task) end
  last_ticket = max(last_ticket + 1, now_us)
  task.ticket, task.lease, task.worker = last_ticket, 0, worker or task.placing ~= ANYWHERE and place(task) or ''
  local queue = queue_of(task)
  if not queued[queue] then
    queued[queue] = {}
    append(queue_order, queue, worker or '')
  end
  table.insert(queued[queue], task_text(task))
  await_claim(task)
end

-- It has waited its turn once, so it is more overdue than those that still wait, and gets a queue ahead of theirs.
local function issue_again(task, worker)
  if task.lane ~= DOWN_LANE then task.queue = 1 end
  issue(task, worker)
end

local function write_tasks()
  call_with('HSET', K.tickets, task_writes)
  call_with('ZADD', K.due, due_writes)
  call_with('ZADD', K.watch, watch_writes)
  for position = 1, #queue_order, 2 do
    local queue = queue_order[position]
    call_with('RPUSH', queue, queued[queue])
    if queue_order[position + 1] ~= '' then redis.call('PEXPIRE', queue, 60000) end
  end
  if #queue_order > 0 then redis.call('HSET', K.meta, 'ticket', digits(last_ticket)) end
  if missed > 0 then redis.call('HINCRBY', K.counts, 'missed', missed) end
  if fell_behind then redis.call('HSET', K.counts, 'missed_at', digits(now)) end
  write_addresses()
  clear_writes()
end

local function mark_corrupt(id)
  if string.find(id, '@', 1, true) then  -- a local state: its monitor enrols the location anew
    cancel_task(id)
    return redis.call('ZREM', K.due, id)
  end
  redis.call('ZADD', K.watch, digits(now), id)
  redis.call('SADD', K.corrupt, id)
  redis.call('HDEL', K.tickets, id)
  redis.call('ZADD', K.due, 'XX', digits(now + 60000), id)
end
