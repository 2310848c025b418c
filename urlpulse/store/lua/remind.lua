#!lua
-- Makes a reminder for each monitor that is still down under an open alert, so that none follows an `up`.
-- ARGV: the monitors' ids
-- uses: live index events

for at = 2, #ARGV do
  local m = decode_live(ARGV[at], redis.call('HGET', K.live, ARGV[at]))
  if m and m.state == DOWN and m.alert > 0 then
    emit(m, 'reminder', digits(m.alert), 'incident', digits(m.since), 'since', digits(m.since))
  end
end
