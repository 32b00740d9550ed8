-- inherit makes a new edition continue the parts of an old one from the time of
-- the change, as model.Change does. It reports whether the old one's grants can be
-- refunded to it.
local function inherit(edition, old, changed)
  local function adopt(m, from)
    local rule, was, used, warmth = m.rule, from.rule, caughtUp(from, changed)
    if warmth > 0 and rule.ramp then m.warmth = warmth / was.ramp.warm * rule.ramp.warm end
    local balance, extra, oldExtra = was.capacity - used, spare(rule, m.warmth), spare(was, warmth)
    if balance > 0 and rule.code ~= BUCKET then -- as full as before
      m.used = (used + oldExtra) / (was.capacity + oldExtra) * (rule.capacity + extra) - extra
    elseif balance < 0 and rule.interval > was.interval then -- a debt that ends when it would have
      m.used = rule.capacity - balance / was.nano * rule.nano
    else -- as many permits
      m.used = max(rule.capacity - balance / was.permit * rule.permit, -extra)
    end
    m.at = changed
  end

  -- continues says whether a can simply go on where b was.
  local function continues(a, b)
    return a.code == b.code and a.perCall == b.perCall and (a.kind == Meter or a.period == b.period and a.zone == b.zone)
  end

  -- recall makes a counter continue the one of some old parts that remembers the most.
  local function recall(part, olds)
    local rule, best, source = part.rule, nil, nil
    for _, from in ipairs(olds) do
      local was = from.rule
      if was.kind ~= Meter and was.perCall == rule.perCall then
        local all = was.code == CALENDAR and continues(rule, was) -- even if the clock has been set back
        local history = was.kind.recall(from, all and -NEVER or rule.kind.horizon(part, changed), changed)
        if rule.interval > was.interval then -- a lower rate never lengthens a debt
          history.owed = floor(history.owed * rule.capacity / was.capacity * (was.period / rule.period))
        end
        history.sum = history.sum + history.owed
        if not best or history.sum > best.sum or history.sum == best.sum and precedes(was, source) then best, source = history, was end
      end
    end
    if best then rule.kind.inherit(part, best, changed) end
    return best ~= nil
  end

  local function distance(a, b)
    if a.text == b.text then return 0 end
    local ratio = max(a.interval / b.interval, b.interval / a.interval)
    return a.period == b.period and 1 - 1 / (1 + ratio) or 1 + ratio
  end

  -- The most alike pair off first, so that parts may be reordered, added or dropped.
  local pairings, origins, taken = {}, {}, {}
  for _, to in ipairs(edition) do
    for _, from in ipairs(old) do
      if continues(to.rule, from.rule) then pairings[#pairings + 1] = {to = to, from = from, distance = distance(to.rule, from.rule)} end
    end
  end
  table.sort(pairings, function(a, b)
    if a.distance ~= b.distance then return a.distance < b.distance end
    if a.to.rule.text ~= b.to.rule.text then return precedes(a.to.rule, b.to.rule) end
    return precedes(a.from.rule, b.from.rule)
  end)
  for _, pair in ipairs(pairings) do
    if not origins[pair.to] and not taken[pair.from] then origins[pair.to], taken[pair.from] = pair.from, true end
  end

  local refundable = true
  for _, part in ipairs(edition) do
    local from = origins[part]
    if part.rule.kind ~= Meter then
      refundable = recall(part, from and {from} or old) and refundable
    else
      if from then adopt(part, from) end
      refundable = refundable and from ~= nil and from.rule.rank == part.rule.rank
    end
  end
  return refundable
end
