-- The quick way, as model.Frame is in memory. Most visits are one call on a key that
-- has one Smooth, Bucket or Window, and no waiters, places, pause or rival limit. If
-- that call need not wait, it takes a few sums. Anything else is left, untouched, to
-- the files that follow. A test holds the two ways to the same answers.
if maxInFlight == 0 then
  local PLAIN_RULE_SIZE, PART = 34, 115
  local START = '<c5ddddBI4I4ddddHc34' -- all that store.lua puts before the one part
  local ONE_STEP = VISIT .. 'Bdddd'

  -- meter and window take a key's text, or false if its part no longer counts. They
  -- return the wait, the room and the refill; and for a grant also the part's new
  -- text, its life, and what a meter lacks.
  local function meter(limit, text, now, n)
    local permit, nano, capacity, payFirst, used = limit.permit, limit.nano, limit.capacity, limit.code == BUCKET, 0
    if text then
      local time, lacked = decode('<dd', text, PART)
      used = max(lacked - (now - time) * nano, 0)
    end
    local missing = used - (payFirst and capacity - n * permit or capacity)
    if missing <= 0 then used = used + n * permit end
    local stored = capacity - used
    local room = stored < 0 and 0 or floor(stored / permit) + (payFirst and 0 or 1)
    local needed = (payFirst and room + 1 or room) * permit
    local refill = (needed > capacity or needed < stored) and 0 or ceil((needed - stored) / nano)
    if missing > 0 then return ceil(missing / nano), room, refill end
    return 0, room, refill, encode('<ddd', now, used, 0), ceil(used / nano), used / permit
  end

  local function window(limit, text, now, n)
    local ENTRY_SIZE, period, capacity = 16, limit.period, limit.capacity
    if not text then return 0, capacity - n, period, encode('<ddddI4', n, now, now, n, 0), period end
    local used, since, time, permits, size, head = decode('<ddddI4', text, PART)
    if time > now or size % ENTRY_SIZE > 0 then return end -- a lease, or it owes
    local oldest = time
    while size > 0 do
      local granted, expired = decode('<dd', text, head)
      if now - granted < period then oldest = granted break end
      used, since, head, size = used - expired, granted + 1, head + ENTRY_SIZE, size - ENTRY_SIZE
    end
    local excess, refill = used + (n - capacity), oldest + period - now
    if excess > 1 then return end -- the oldest entry may hold no more than 1
    if excess == 1 then return refill, capacity - used, refill end
    local log = size > 0 and text:sub(head, head + size - 1) or ''
    if not joinsNewest(time, size / ENTRY_SIZE + 1, period, now) then log, permits = log .. encode('<dd', time, permits), 0 end
    return 0, capacity - used - n, refill, encode('<ddddI4', used + n, since, now, permits + n, #log) .. log, period
  end

  for _, limit in ipairs(limits) do
    if #limit.text == PLAIN_RULE_SIZE then
      limit.code, limit.perCall, limit.period, limit.permit, limit.nano, limit.capacity = decode(RULE, limit.text)
    end
  end

  local function decide(name, limit, n, maxWait)
    local text, isWindow = redis.pcall('GET', name), limit.code == WINDOW
    local origin, now, era, owner, since, marks, counts = clock, 0, nil, limit.owner, -NEVER, '', false
    if text then
      if type(text) ~= 'string' or #text < PART + 35 then return end
      local format, zero, seen, paused, credit, editions, places, tickets, oldEra, oldOwner, keep, oldSince, size, rule = decode(START, text)
      origin, now = zero, clock - zero
      if format ~= FORMAT or size ~= PLAIN_RULE_SIZE or rule ~= limit.text or editions ~= 1 or now < seen or now < paused or credit + places + tickets > 0 then return end
      local marksAt = isWindow and PART + 36 + decode('<I4', text, PART + 32) or PART + 24
      if marksAt > #text or (#text + 1 - marksAt) % MARK_SIZE ~= 0 then return end
      if #text + 1 - marksAt > MARK_SIZE then
        marks = text:sub(marksAt)
      else -- the usual single mark is mostly the caller's own, and spent
        local process, last = decode('<dd', text, marksAt)
        if process ~= callerId or last >= sequence then marks = text:sub(marksAt) end
      end
      if keep > now then era, since, counts, owner = oldEra, oldSince, text, oldOwner == owner and owner or SHARED end
    end
    marks = remark(marks, now)
    if not marks then return end
    local wait, room, refill, part, life, lacks = (isWindow and window or meter)(limit, counts, now, limit.perCall == 1 and 1 or n)
    if not wait or wait > 0 and wait <= maxWait then return end
    if wait > 0 then return encode('<BBBdddH', PLAIN, LATE, 1, wait, room, refill, 0) end
    if not era then
      lastEra = lastEra + 1
      era = lastEra
    end
    put(name, encode(START, FORMAT, origin, now, 0, 0, 1, 0, 0, era, owner, now + life, since, PLAIN_RULE_SIZE, limit.text) .. part .. marks, life)
    return encode('<BBBdddHddddd', PLAIN, GRANTED, 1, 0, room, refill, 40, now, era, now, n, lacks or 0)
  end

  local all, at = true, firstVisit
  for i = 1, #KEYS do
    local length = decode('<I4', input, at)
    if length == 91 then -- one step, with no receipt
      local _, limit, _, places, _, _, _, _, leaseCalls, verb, n, _, maxWait, stamp = decode(ONE_STEP, input, at)
      limit = limits[limit]
      if verb <= PASS and n > 0 and places + leaseCalls + stamp == 0 and limit.code then replies[i] = decide(KEYS[i], limit, n, maxWait) end
    end
    all, at = all and replies[i], at + length
  end
  if all then return #KEYS == 1 and replies[1] or table.concat(replies) end
end
