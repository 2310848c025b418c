-- A channel is a name in K.channels, a record under K.channel, and its open alerts under K.alerts.

local function forget_channel(name)
  redis.call('SREM', K.channels, name)
  redis.call('UNLINK', K.channel .. name, K.alerts .. name)
end
