#!lua
-- A worker gives up tasks without a result. Each goes to the end of a queue, under a new ticket.
-- ARGV: '1' if they proved slow, then the tasks
-- uses: live tasks

for position = 3, #ARGV do
  local task = current_task(ARGV[position])
  if task then
    if ARGV[2] == '1' then task.lane = max(task.lane, SLOW_LANE) end
    issue(task)
  end
end
write_tasks()
