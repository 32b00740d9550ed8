-- The quick way, as model.Frame is in memory. For a lone Smooth or Bucket with no
-- waiters, no pause and no rival limit, the state is one number, and a call that
-- need not wait takes a few sums. Anything else is left, untouched, to the files
-- that follow. A test holds the two ways to the same answers.
local PLAIN_RULE_SIZE = 34
if #callerLimit == PLAIN_RULE_SIZE and callerLimit:byte() ~= WINDOW then
  local STATE, SIZE = '<c5dddBdddHc34ddd', 114 -- store.lua's, for one edition of one meter
  local code, perCall, _, permit, nano, capacity = decode(RULE, callerLimit)
  local payFirst = code == BUCKET

  -- decide returns a key's answers, or false.
  local function decide(name, calls)
    local text = redis.pcall('GET', name)
    local origin, now, era, owner, used = clock, 0, nil, callerId, 0
    if text then
      if type(text) ~= 'string' or #text ~= SIZE then return false end
      local format, seen, paused, limit, at
      format, origin, seen, paused, _, era, owner, _, _, limit, at, used = decode(STATE, text)
      now = clock - origin
      if format ~= FORMAT or limit ~= callerLimit or now < seen or now < paused then return false end
      used = used - (now - at) * nano
      if owner ~= callerId then owner = SHARED end
    end
    if used <= 0 then
      lastEra = lastEra + 1
      era, owner, used = lastEra, callerId, 0
    end

    local count, at, before = 0, 1, used
    while at <= #calls do
      local verb, n, patience
      verb, n, patience, _, _, at = decode(CALL, calls, at)
      local cost = (perCall == 1 and min(n, 1) or n) * permit
      local missing = used - (payFirst and capacity - cost or capacity)
      local wait = missing > 0 and ceil(missing / nano) or 0
      if verb ~= ACQUIRE or wait > 0 and wait <= patience then return false end
      if wait == 0 then used = used + cost end

      local stored = capacity - used
      local room = stored < 0 and 0 or floor(stored / permit) + (payFirst and 0 or 1)
      local needed = (payFirst and room + 1 or room) * permit
      local refill = (needed > capacity or needed < stored) and 0 or ceil((needed - stored) / nano)
      count = count + 1
      answers[count] = encode(ANSWER, wait == 0 and PASSED or LATE, 1, wait, room, refill, 0, now, era)
    end
    if used > before then
      local life = ceil(used / nano)
      put(name, encode(STATE, FORMAT, origin, now, 0, 1, era, owner, now + life, #callerLimit, callerLimit, now, used, 0), life)
    end
    return count == 1 and answers[1] or table.concat(answers, '', 1, count)
  end

  local all = true
  for i = 1, #KEYS do
    replies[i] = decide(KEYS[i], ARGV[i + 1])
    all = all and replies[i]
  end
  if all then return table.concat(replies) end
end
