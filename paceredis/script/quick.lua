-- The quick way, as model.Frame is in memory. Most visits are one call on a key that
-- has one Smooth, Bucket or Window, and no waiters, places, pause or rival limit. If
-- that call need not wait, it takes a few sums. Anything else is left, untouched, to
-- the files that follow. model_test.go holds the two ways to the same answers.
--
-- Nearly all the time goes on calls into C, so a key is read and written in one each.
-- Their formats start with store.lua's HEAD and EDITION in one, with HEAD's two lengths
-- as one I8, and go on with the part. Change them together.
if maxInFlight == 0 then
  local PLAIN_RULE_SIZE, ONE_STEP_SIZE = 34, 56 + 35 -- RULE; VISIT and a STEP with no receipt
  local PART = 1 + 46 + 34 + PLAIN_RULE_SIZE -- after HEAD, EDITION and the limit
  local get = redis.pcall

  -- resume takes what store.lua puts before the one part. It returns the key's origin,
  -- time, era, owner and since, and whether the part still counts; or nothing.
  local function resume(limit, format, origin, seen, paused, overslept, editions, lists, era, owner, keep, since, size, rule)
    local now = clock - origin
    if format ~= FORMAT or size ~= PLAIN_RULE_SIZE or rule ~= limit.text or editions ~= 1 or now < seen or now < paused or overslept + lists ~= 0 then return end
    if keep > now then return origin, now, era, owner == limit.owner and owner or SHARED, since, true end
    return origin, now, nil, limit.owner, -NEVER, false
  end

  -- otherMarks returns the marks that stay before this batch's own, or nothing.
  local function otherMarks(text, at, now)
    local marks = at < #text and (#text + 1 - at) % MARK_SIZE == 0 and remark(text:sub(at), now)
    return marks and marks:sub(1, -MARK_SIZE - 1)
  end

  local function meter(name, limit, n, cost, maxWait)
    local MARKS = PART + 24
    local permit, nano, capacity, payFirst = limit.permit, limit.nano, limit.capacity, limit.code == BUCKET
    local text, origin, now, era, owner, since, used, marks = get('GET', name), clock, 0, nil, limit.owner, -NEVER, 0, ''
    if text then
      if type(text) ~= 'string' or #text < MARKS + MARK_SIZE - 1 then return end
      local format, zero, seen, paused, overslept, editions, lists, oldEra, oldOwner, keep, oldSince, size, rule, at, lacked, _, process, last =
        decode('<c5ddddBI8ddddHc34ddddd', text)
      local counts
      origin, now, era, owner, since, counts = resume(limit, format, zero, seen, paused, overslept, editions, lists, oldEra, oldOwner, keep, oldSince, size, rule)
      if not origin then return end
      if #text >= MARKS + MARK_SIZE or process ~= callerId or last >= sequence then marks = otherMarks(text, MARKS, now) end
      if not marks then return end
      used = counts and lacked - (now - at) * nano or 0
      if used < 0 then used = 0 end
    end

    local missing = used - (payFirst and capacity - cost * permit or capacity)
    if missing <= 0 then used = used + cost * permit end
    local stored = capacity - used
    local room = stored < 0 and 0 or floor(stored / permit) + (payFirst and 0 or 1)
    local needed = (payFirst and room + 1 or room) * permit
    local refill = (needed > capacity or needed < stored) and 0 or ceil((needed - stored) / nano)
    if missing > 0 then
      local wait = ceil(missing / nano)
      return wait > maxWait and encode('<BBBdddH', PLAIN, LATE, 1, wait, room, refill, 0) or nil
    end

    if not era then lastEra, era = lastEra + 1, lastEra + 1 end
    local life = ceil(used / nano)
    put(name, encode('<c5ddddBI8ddddHc34dddc0ddd', FORMAT, origin, now, 0, 0, 1, 0, era, owner, now + life, since,
      PLAIN_RULE_SIZE, limit.text, now, used, 0, marks, callerId, sequence, now), life)
    return encode('<BBBdddHdddddd', PLAIN, GRANTED, 1, 0, room, refill, 48, now, era, now, n, used / nano, used / permit)
  end

  local function window(name, limit, n, cost, maxWait)
    local LOG, ENTRY_SIZE = PART + 36, 16
    local period, capacity = limit.period, limit.capacity
    local text, origin, now, era, owner, since, marks = get('GET', name), clock, 0, nil, limit.owner, -NEVER, ''
    local used, start, permits, log, refill = 0, 0, 0, '', period
    if text then
      if type(text) ~= 'string' or #text < LOG + MARK_SIZE - 1 then return end
      local format, zero, seen, paused, overslept, editions, lists, oldEra, oldOwner, keep, oldSince, ruleSize, rule, logged, oldStart, time, newest, size =
        decode('<c5ddddBI8ddddHc34ddddI4', text)
      local counts
      origin, now, era, owner, since, counts = resume(limit, format, zero, seen, paused, overslept, editions, lists, oldEra, oldOwner, keep, oldSince, ruleSize, rule)
      if not origin or time > now or size % ENTRY_SIZE > 0 then return end -- it has a lease, or it owes
      local process, last
      if #text == LOG + size + MARK_SIZE - 1 then process, last = decode('<dd', text, LOG + size) end
      if process ~= callerId or last >= sequence then marks = otherMarks(text, LOG + size, now) end
      if not marks then return end
      start = now
      if counts then
        local head, oldest = LOG, time
        used, start, permits = logged, oldStart, newest
        while size > 0 do
          local granted, expired = decode('<dd', text, head)
          if now - granted < period then oldest = granted break end
          used, start, head, size = used - expired, granted + 1, head + ENTRY_SIZE, size - ENTRY_SIZE
        end
        local excess = used + (cost - capacity)
        refill = oldest + period - now
        if excess > 0 then -- the oldest entry holds at least 1
          return excess == 1 and refill > maxWait and encode('<BBBdddH', PLAIN, LATE, 1, refill, capacity - used, refill, 0) or nil
        end
        if size > 0 then log = text:sub(head, head + size - 1) end
        if not joinsNewest(time, size / ENTRY_SIZE + 1, period, now) then log, permits = log .. encode('<dd', time, permits), 0 end
      end
    end

    if not era then lastEra, era = lastEra + 1, lastEra + 1 end
    put(name, encode('<c5ddddBI8ddddHc34ddddI4c0c0ddd', FORMAT, origin, now, 0, 0, 1, 0, era, owner, now + period, since,
      PLAIN_RULE_SIZE, limit.text, used + cost, start, now, permits + cost, #log, log, marks, callerId, sequence, now), period)
    return encode('<BBBdddHddddd', PLAIN, GRANTED, 1, 0, capacity - used - cost, refill, 40, now, era, now, n, 0)
  end

  for i = 1, limitCount do
    local limit = limits[i]
    if #limit.text == PLAIN_RULE_SIZE then
      limit.code, limit.perCall, limit.period, limit.permit, limit.nano, limit.capacity = decode(RULE, limit.text)
      limit.decide = limit.code == WINDOW and window or meter
    end
  end

  local all, at, size, oneStep = true, firstVisit, #input, VISIT .. 'Bdddd'
  for i = 1, #KEYS do
    if at + ONE_STEP_SIZE - 1 > size then all = false break end
    local length, limit, _, places, _, _, _, _, leaseCalls, verb, n, _, maxWait, stamp = decode(oneStep, input, at)
    limit = limits[limit]
    if length == ONE_STEP_SIZE and verb <= PASS and n > 0 and places + leaseCalls + stamp == 0 and limit.decide then
      replies[i] = limit.decide(KEYS[i], limit, n, limit.perCall == 1 and 1 or n, maxWait)
    end
    all, at = all and replies[i], at + length
  end
  if all then return #KEYS == 1 and replies[1] or table.concat(replies) end
end
