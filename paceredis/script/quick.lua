-- The quick way, as model.Frame is in memory. Most keys have one Smooth, Bucket or
-- Window, and no waiters, pause or rival limit. A call on such a key that need not
-- wait takes a few sums. Anything else is left, untouched, to the files that
-- follow. A test holds the two ways to the same answers.
local PLAIN_RULE_SIZE = 34
if #callerLimit == PLAIN_RULE_SIZE then
  local code, perCall, period, permit, nano, capacity = decode(RULE, callerLimit)

  -- resume reads what store.lua puts before the one part of the one edition. It
  -- returns the key's origin, time, era and owner, and whether the part still counts.
  local function resume(text)
    local origin, now = clock, 0
    if text then
      local format, zero, seen, paused, _, era, owner, keep, _, limit = decode('<c5dddBdddHc34', text)
      origin, now = zero, clock - zero
      if format ~= FORMAT or limit ~= callerLimit or now < seen or now < paused then return end
      if keep > now then return origin, now, era, owner == callerId and owner or SHARED, true end
    end
    lastEra = lastEra + 1
    return origin, now, lastEra, callerId, false
  end

  -- decide returns a key's answers, or nothing.
  local decide
  if code ~= WINDOW then
    local payFirst = code == BUCKET

    function decide(name, calls)
      local PART, SIZE = 91, 114
      local text = redis.pcall('GET', name)
      if text and (type(text) ~= 'string' or #text ~= SIZE) then return end
      local origin, now, era, owner, counts = resume(text)
      if not origin then return end
      local used = 0
      if counts then
        local time, lacked = decode('<dd', text, PART)
        used = max(lacked - (now - time) * nano, 0)
      end

      local count, at, before = 0, 1, used
      while at <= #calls do
        local verb, n, patience, _
        verb, n, patience, _, _, at = decode(CALL, calls, at)
        local cost = (perCall == 1 and min(n, 1) or n) * permit
        local missing = used - (payFirst and capacity - cost or capacity)
        local wait = missing > 0 and ceil(missing / nano) or 0
        if verb ~= ACQUIRE or wait > 0 and wait <= patience then return end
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
        put(name, encode('<c5dddBdddHc34ddd', FORMAT, origin, now, 0, 1, era, owner, now + life,
          PLAIN_RULE_SIZE, callerLimit, now, used, 0), life)
      end
      return count == 1 and answers[1] or table.concat(answers, '', 1, count)
    end
  else
    -- A long log stays on the server, which hashes every string that Lua sees:
    -- only its start is read, and it is changed in place.
    local short = capacity <= 128

    function decide(name, calls)
      local PART, LOG, ENTRY_SIZE = 91, 127, 16
      local text
      if short then text = redis.pcall('GET', name) else text = redis.pcall('GETRANGE', name, '0', '1023') end
      if text == '' and redis.call('EXISTS', name) == 0 then text = false end
      if text and (type(text) ~= 'string' or #text < LOG - 1) then return end
      local origin, now, era, owner, counts = resume(text)
      if not origin then return end
      local whole, used, since, time, permits, size = short or not text or #text < 1024, 0, now, now, 0, 0
      if text then
        used, since, time, permits, size = decode('<ddddI4', text, PART)
        if not counts or LOG - 1 + size ~= (whole and #text or redis.call('STRLEN', name)) then return end
      end

      local head, oldest = LOG, time
      while size > 0 do
        local granted, expired = decode('<dd', text, head)
        if now - granted < period then oldest = granted break end
        if not whole then return end
        used, since, head, size = used - expired, granted + 1, head + ENTRY_SIZE, size - ENTRY_SIZE
      end

      local count, at, before, refill = 0, 1, used, oldest + period - now
      while at <= #calls do
        local verb, n, patience, _
        verb, n, patience, _, _, at = decode(CALL, calls, at)
        local cost = perCall == 1 and min(n, 1) or n
        local excess = used + (cost - capacity) -- the oldest entry holds at least 1
        if verb ~= ACQUIRE or cost == 0 or excess > 1 or excess == 1 and refill <= patience then return end
        local passes = excess <= 0
        if passes then used = used + cost end
        count = count + 1
        answers[count] = encode(ANSWER, passes and PASSED or LATE, 1, passes and 0 or refill, capacity - used, refill, 0, now, era)
      end
      if used > before then
        local closed = ''
        if not joinsNewest(time, size / ENTRY_SIZE + 1, period, now) then closed, permits = encode('<dd', time, permits), 0 end
        local fields = encode('<c5dddBdddHc34ddddI4', FORMAT, origin, now, 0, 1, era, owner, now + period,
          PLAIN_RULE_SIZE, callerLimit, used, since, now, permits + (used - before), size + #closed)
        if whole then
          put(name, fields .. (size > 0 and text:sub(head) or '') .. closed, period)
        else
          redis.call('SETRANGE', name, '0', fields)
          if closed ~= '' then redis.call('APPEND', name, closed) end
          redis.call('PEXPIRE', name, ttlOf(period))
        end
      end
      return count == 1 and answers[1] or table.concat(answers, '', 1, count)
    end
  end

  local all = true
  for i = 1, #KEYS do
    replies[i] = decide(KEYS[i], ARGV[i + 1])
    all = all and replies[i]
  end
  if all then return #KEYS == 1 and replies[1] or table.concat(replies) end
end
