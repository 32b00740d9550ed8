-- Window keeps a log of the grants that may still count, oldest first. An entry
-- holds the permits granted after the entry before it, up to its time.
--
-- The newest entry is w.time and w.permits, where it can grow without a copy of
-- the log; the others are packed in w.log from w.head on. w.used is their sum,
-- and grants before w.since are not in it. w.owed is what overruns have had no room
-- for. It is stored before the packed entries, and only if there is any.
function loadWindow()
  local ENTRY, SIZE = '<dd', 16

  local function olderEntries(w) return w.head == 1 and w.log or w.log:sub(w.head) end

  -- append logs entries that are no older than the newest.
  local function append(w, entries)
    local packed = {olderEntries(w)}
    for _, entry in ipairs(entries) do
      if w.permits > 0 then packed[#packed + 1] = encode(ENTRY, w.time, w.permits) end
      w.time, w.permits, w.used = max(entry.time, w.permits > 0 and w.time or -NEVER), entry.permits, w.used + entry.permits
    end
    w.log, w.head = table.concat(packed), 1
  end

  -- expire drops the entries that no longer count. What is owed takes their room.
  local function expire(w, now)
    local period, capacity, repaid, seats, skipped = w.rule.period, w.rule.capacity, nil, 0, 0
    if w.owed > 0 then -- whole periods pass in one step, or a huge overrun would take as many
      repaid, skipped = {}, max(min(floor(w.owed / capacity), floor((now - w.time) / period)) - 1, 0)
      w.owed = w.owed - skipped * capacity
    end
    while w.permits > 0 do
      local time, permits = w.time, w.permits
      local packed = w.head <= #w.log
      if packed then time, permits = decode(ENTRY, w.log, w.head) end
      if now - time < period then break end
      w.used, w.since = w.used - permits, time + 1
      if packed then w.head = w.head + SIZE else w.used, w.permits = 0, 0 end
      local paid = repaid and min(w.owed, capacity - w.used - seats) or 0
      if paid > 0 then
        repaid[#repaid + 1], w.owed, seats = {time = time + (skipped + 1) * period, permits = paid}, w.owed - paid, seats + paid
      end
    end
    if seats == 0 then return end
    append(w, repaid)
    return expire(w, now)
  end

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

  -- The call's last permit gets the room of the seat-th oldest permit in the log, after
  -- so many others have each had it for a period.
  local function due(w, ahead, n, from)
    local capacity, period, wanted = w.rule.capacity, w.rule.period, ahead + n
    local turns = max(ceil((w.owed + wanted) / capacity) - 1, 0)
    local seat = w.used + (w.owed + wanted - turns * capacity - capacity)
    from = from + max(ceil(wanted / capacity) - 1, 0) * period
    if seat <= 0 and w.owed == 0 then return from end
    return max(from, expiry(w, max(seat, 1)) + turns * period)
  end

  local function charge(w, n, _, now, counted, guest)
    if n == 0 then return end
    expire(w, now)
    if not guest and counted <= now then
      local fits = min(n, max(w.rule.capacity - w.used, 0))
      n, w.owed = fits, w.owed + (n - fits)
      if n == 0 then return end
    end
    if w.permits == 0 then
      w.since, w.time = now, counted
    elseif not joinsNewest(w.time, (#w.log - w.head + 1) / SIZE + 1, w.rule.period, counted) then
      w.log, w.head, w.permits = olderEntries(w) .. encode(ENTRY, w.time, w.permits), 1, 0
    end
    -- A huge guest fills the window no more than a smaller one, which keeps the sum exact.
    n = min(n, max(2 ^ 43, 2 * w.rule.capacity, w.permits) - w.permits)
    w.time, w.permits, w.used = max(w.time, counted), w.permits + n, w.used + n
  end

  local function whole(w)
    if w.owed > 0 then return due(w, 0, w.rule.capacity, -NEVER) end
    return w.permits > 0 and w.time + w.rule.period or 0
  end

  local function horizon(w, now) return now - w.rule.period + 1 end

  return {
    new = function(rule, now)
      return {rule = rule, used = 0, owed = 0, since = now, time = now, permits = 0, log = '', head = 1}
    end,

    read = function(rule, text, at)
      local used, since, time, permits, log, after = decode('<ddddI4c0', text, at)
      local owed, head = 0, 1
      if #log % SIZE > 0 then owed, head = decode('<d', log) end
      return {rule = rule, used = used, owed = owed, since = since, time = time, permits = permits, log = log, head = head}, after
    end,

    write = function(w)
      local log, owed = olderEntries(w), w.owed > 0 and encode('<d', w.owed) or ''
      return encode('<ddddI4', w.used, w.since, w.time, w.permits, #owed + #log) .. owed, log
    end,

    due = due, charge = charge, whole = whole, rested = whole, horizon = horizon,

    refund = function(w, n, now, grant)
      local granted = grant.counted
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
      local owed = w.owed -- which takes the room that this has made
      w.owed = 0
      charge(w, owed, now, now, now)
    end,

    room = function(w, now)
      expire(w, now)
      local room = max(w.rule.capacity - w.used, 0)
      return room, w.used > 0 and due(w, 0, room + 1, now) - now or 0
    end,

    recall = function(w, from, now)
      expire(w, now) -- what has expired stays expired under a longer period
      local history = {since = max(w.since, horizon(w, now)), owed = w.owed, sum = 0}
      local log = w.permits > 0 and olderEntries(w) .. encode(ENTRY, w.time, w.permits) or ''
      for at = 1, #log, SIZE do
        local time, permits = decode(ENTRY, log, at)
        if time >= from then history[#history + 1], history.sum = {time = time, permits = permits}, history.sum + permits end
      end
      return history
    end,

    inherit = function(w, history, now)
      append(w, history)
      w.since = history[1] and min(history[1].time, max(history.since, horizon(w, now))) or now
      charge(w, history.owed, now, now, now)
    end,
  }
end
