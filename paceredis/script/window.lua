-- Window keeps a log of the grants that may still count, oldest first. An entry
-- holds the permits granted after the entry before it, up to its time.
--
-- The newest entry is w.time and w.permits, where it can grow without a copy of
-- the log; the others are packed in w.log from w.head on. w.used is their sum,
-- and grants before w.since are not in it.
function loadWindow()
  local ENTRY, SIZE = '<dd', 16

  local function expire(w, now)
    while w.permits > 0 do
      local time, permits = w.time, w.permits
      local packed = w.head <= #w.log
      if packed then time, permits = decode(ENTRY, w.log, w.head) end
      if now - time < w.rule.period then return end
      w.used, w.since = w.used - permits, time + 1
      if packed then w.head = w.head + SIZE else w.used, w.permits = 0, 0 end
    end
  end

  local function olderEntries(w) return w.head == 1 and w.log or w.log:sub(w.head) end

  -- expiry returns when so many of the logged permits will have ceased to count. It
  -- keeps the running sums that it reads, as a visit may ask hundreds of times.
  local function expiry(w, permits)
    local sums = w.sums
    if not sums or sums.log ~= w.log or sums.head ~= w.head then
      sums = {[0] = 0, log = w.log, head = w.head}
      w.sums = sums
    end
    local low, high = 1, #sums
    while sums[high] < permits do
      local at = w.head + high * SIZE
      if at > #w.log then return w.time + w.rule.period end
      sums[high + 1] = sums[high] + decode('<d', w.log, at + 8)
      high = high + 1
    end
    while low < high do
      local middle = floor((low + high) / 2)
      if sums[middle] < permits then low = middle + 1 else high = middle end
    end
    return decode('<d', w.log, w.head + (low - 1) * SIZE) + w.rule.period
  end

  local function due(w, ahead, n, from)
    local capacity = w.rule.capacity
    local periods = max(ceil((ahead + n) / capacity) - 1, 0)
    local excess = w.used + (ahead + n - periods * capacity - capacity)
    return max(from, excess > 0 and expiry(w, excess) or from) + periods * w.rule.period
  end

  return {
    new = function(rule, now)
      return {rule = rule, used = 0, since = now, time = now, permits = 0, log = '', head = 1}
    end,

    read = function(rule, text, at)
      local used, since, time, permits, log, after = decode('<ddddI4c0', text, at)
      return {rule = rule, used = used, since = since, time = time, permits = permits, log = log, head = 1}, after
    end,

    write = function(w)
      local log = olderEntries(w)
      return encode('<ddddI4', w.used, w.since, w.time, w.permits, #log), log
    end,

    due = due,

    charge = function(w, n, _, now, counted)
      if n == 0 then return end
      expire(w, now)
      if w.permits == 0 then
        w.since, w.time = now, counted
      elseif not joinsNewest(w.time, (#w.log - w.head + 1) / SIZE + 1, w.rule.period, counted) then
        w.log, w.head, w.permits = olderEntries(w) .. encode(ENTRY, w.time, w.permits), 1, 0
      end
      -- A huge overrun fills the window no more than a smaller one, which keeps the sum exact.
      n = min(n, max(2 ^ 43, 2 * w.rule.capacity, w.permits) - w.permits)
      w.time, w.permits, w.used = max(w.time, counted), w.permits + n, w.used + n
    end,

    refund = function(w, n, now, granted)
      expire(w, now)
      if w.permits == 0 or granted < w.since or granted > w.time then return end
      local log = olderEntries(w) .. encode(ENTRY, w.time, w.permits)
      local at = #log - SIZE + 1
      while at > 1 and decode(ENTRY, log, at - SIZE) >= granted do at = at - SIZE end
      local time, permits = decode(ENTRY, log, at)
      n = min(n, permits)
      log = log:sub(1, at - 1) .. (n < permits and encode(ENTRY, time, permits - n) or '') .. log:sub(at + SIZE)
      w.used, w.log, w.head, w.permits = w.used - n, log:sub(1, -SIZE - 1), 1, 0
      if log == '' then w.used = 0 else w.time, w.permits = decode(ENTRY, log, #log - SIZE + 1) end
    end,

    room = function(w, now)
      expire(w, now)
      local room = max(w.rule.capacity - w.used, 0)
      return room, w.used > 0 and due(w, 0, room + 1, now) - now or 0
    end,

    rested = function(w) return w.permits > 0 and w.time + w.rule.period or 0 end,
  }
end
