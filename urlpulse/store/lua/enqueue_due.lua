#!lua
-- The clock's step: puts monitors that are due on their queues, and those that have waited for their address.
-- Result: for how many milliseconds it may rest, or 0 if more are due now; and for the rules to decide on, the
--         push monitors that are late, and id, due, id, ... of those that every location checks
-- uses: addresses workers tasks

-- Waking a process costs more than a check does. So a monitor that is not checked often may start a little
-- late, and travel with a few others.
local RARE_INTERVAL, MAY_WAIT, LOOK_AHEAD = 30000, 250, 20
local ASK_AGAIN_MS = 1000  -- should the clock die before the rules have decided
local heads, late_pushes, to_enrol = {}, {}, {}

-- Tickets rise along a queue, so a task is still on it exactly when its ticket is not below the head's.
local function still_queued(task)
  local queue = queue_of(task)
  if heads[queue] == nil then
    local head = redis.call('LINDEX', queue, 0)
    heads[queue] = head and parse_task(head) or math.huge
  end
  return task.lease == 0 and task.ticket >= heads[queue]
end

-- Who should repeat this reporter's check: another location, or else another worker, or else the same.
-- A worker serves its own queue first, so a recheck does not wait behind thousands of hanging sites.
local function second_opinion(task)
  local name, location = string.match(redis.call('HGET', K.reporters, task.recheck_of) or '', '^(.*)\n(.*)$')
  local elsewhere, beside, same = {}, {}, {}
  for _, worker in ipairs(workers_for(task)) do
    local group = worker.name == name and same or worker.location == location and beside or elsewhere
    group[#group + 1] = worker.name
  end
  local choice = #elsewhere > 0 and elsewhere or #beside > 0 and beside or same
  return #choice > 0 and choice[last_ticket % #choice + 1] or nil
end

local function best_worker(task)
  return task.recheck_of > 0 and second_opinion(task) or nil
end

local function start(task, due)
  task.due = due
  choose_lane(task, task.lane)
  issue(task, best_worker(task))
end

local function meet_push(task)
  local deadline = tonumber((string.match(redis.call('HGET', K.pushes, task.id) or '', '^%d+\n%d\n%d+\n(%d+)')))
  if not deadline then return mark_corrupt(task.id) end
  if deadline <= now then late_pushes[#late_pushes + 1], deadline = task.id, now + ASK_AGAIN_MS end
  look_again(task.id, deadline, task.goes_stale_at)
end

-- Whether it waits on the queue of a location with no worker, though another could take it.
local function is_stranded(task)
  if not is_location(task.worker) then return false end
  if #workers_in(string.sub(task.worker, 2), string.sub(task.worker, 1, 1) == NAMED_MARK) > 0 then return false end
  local _, has_worker = place(task)
  task.is_unattended = not has_worker
  return has_worker
end

local function meet_waiting(task, state)
  local a, slot = find_address(task.waits_at), next_slot(task) - task.interval
  local has_new_slot = slot > task.due and now - slot <= ON_TIME_MS / 2 and task.lane ~= DOWN_LANE
  if a and (is_limited(a) or not has_new_slot) then return wait_for_address(a, task) end
  stop_waiting(task)
  start(new_task(task.id, state), max(slot, task.due))
end

local function meet_again(task, state)
  if task.lease > now then return look_again(task.id, task.lease, task.goes_stale_at) end
  local must_move = is_for_one_worker(task) or is_stranded(task)
  count_missed(task)
  if task.waiting == WAITING then
    meet_waiting(task, state)
  elseif task.lease > 0 and task.unrepeatable == 1 then  -- its request may have been sent, so this slot is lost
    missed = missed + 1
    redis.call('HDEL', K.tickets, task.id)
    look_again(task.id, next_slot(task), task.goes_stale_at)
  elseif must_move then
    leave_queue(task)
    issue_again(task)
  elseif still_queued(task) then
    await_claim(task)
  else
    issue_again(task)
  end
end

-- Queues as many of an address's waiting checks as a claim would now admit. Gives how many.
local function release(field, most)
  local a, key, count = find_address(tonumber(field)), K.waiting .. field, 0
  local all, regular, burst
  if a then
    all, regular, burst = steps(a)
    a.released_at, changed_addresses[a] = max(a.released_at, a.all_at, now), true
  end
  while count < most do
    local id = redis.call('ZRANGE', key, 0, 0)[1]
    if not id then
      if a then a.has_waiting = false end
      redis.call('ZREM', K.paced, field)
      return count
    end
    local task = read_task(id)
    if task and task.waiting == WAITING then
      if a then
        local ready_at = task.confirms and a.released_at or max(a.released_at, a.regular_at)
        if ready_at > now + burst then
          redis.call('ZADD', K.paced, digits(ready_at - burst + 1), field)
          return count
        end
        a.released_at = ready_at + (task.confirms and all or regular)
      end
      task.waiting = RELEASED
      issue_again(task, best_worker(task))
    end
    redis.call('ZREM', key, id)
    count = count + 1
  end
  return count
end

local room = limit
for _, field in ipairs(redis.call('ZRANGE', K.paced, '-inf', digits(now), 'BYSCORE', 'LIMIT', '0', limit)) do
  if room > 0 then room = room - max(release(field, room), 1) end
end
if room < limit then write_tasks() end  -- what follows may meet the same tasks

local due = redis.call('ZRANGE', K.due, '-inf', digits(now), 'BYSCORE', 'LIMIT', '0', limit, 'WITHSCORES')
local ids, reused = {}, {}
for position = 1, #due, 2 do ids[#ids + 1] = due[position] end
local states, records = call_with('HMGET', K.states, ids), call_with('HMGET', K.tickets, ids)
for position, id in ipairs(ids) do
  local task = new_task(id, states[position], reused)
  if not task then
    mark_corrupt(id)
  elseif task.placing == EVERYWHERE then
    append(to_enrol, id, tonumber(due[2 * position]))
    look_again(id, now + ASK_AGAIN_MS, task.goes_stale_at)
  elseif task.placing == PUSHED then
    meet_push(task)
  elseif records[position] and with_record(task, records[position]) then
    meet_again(task, states[position])
  else
    start(records[position] and new_task(id, states[position]) or task, max(tonumber(due[2 * position]), 0))
  end
end
write_tasks()
if #ids == limit or room <= 0 then return {0, late_pushes, to_enrol} end

local next_release = redis.call('ZRANGE', K.paced, 0, 0, 'WITHSCORES')[2]
if next_release then longest_rest = min(longest_rest, max(next_release - now, 1)) end

local upcoming = redis.call('ZRANGE', K.due, '-inf', digits(now + longest_rest), 'BYSCORE', 'LIMIT', '0', LOOK_AHEAD, 'WITHSCORES')
local wake_at = now + longest_rest
for position = 1, #upcoming, 2 do
  local id, due_at = upcoming[position], tonumber(upcoming[position + 1])
  if due_at >= wake_at then break end
  local task = position < 2 * LOOK_AHEAD - 1 and new_task(id, redis.call('HGET', K.states, id), reused)
  local is_routine = task and task.interval >= RARE_INTERVAL and task.recheck_of == 0
  wake_at = min(wake_at, due_at + (is_routine and MAY_WAIT or 0))
end
return {max(wake_at - now, 1), late_pushes, to_enrol}
