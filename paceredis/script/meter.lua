-- Meter is Smooth, WarmUp and Bucket, in ticks: a permit is rule.permit of them
-- and a nanosecond rule.nano. At the time `at` a meter lacks `used` ticks of its
-- capacity, and what it lacks beyond that is debt. Warmth 0 is cold. A WarmUp that
-- has warmth may store more than its capacity, and then `used` is below zero.

-- beyond is all the surcharge that is still to be paid at a warmth.
local function beyond(ramp, warmth)
  local side = max(1 - warmth / ramp.length, 0)
  if ramp.start > 0 then
    local start = ramp.start
    side = side * (1 + start) / (1 + (start ^ 2 + (1 - start ^ 2) * warmth / ramp.length) ^ 0.5)
  end
  return ramp.surcharge * side ^ 2
end

-- costOf is what so many ticks' worth of permits cost from a warmth on.
local function costOf(rule, warmth, price)
  local ramp = rule.ramp
  if not ramp or warmth >= ramp.length then return price end
  return price + (beyond(ramp, warmth) - beyond(ramp, warmth + price))
end

-- spare is how much more than its capacity a meter stores at a warmth.
local function spare(rule, warmth) return warmth > 0 and max(min(warmth, rule.ramp.stores) - rule.capacity, 0) or 0 end

-- caughtUp returns used and warmth at now. Idle time that cannot be stored cools a WarmUp.
local function caughtUp(m, now)
  local rule, warmth = m.rule, m.warmth
  local used = m.used - (now - m.at) * rule.nano
  if warmth == 0 then return max(used, 0), 0 end
  local idle = -used - spare(rule, warmth)
  if idle <= 0 then return used, warmth end
  warmth = max(warmth - idle * rule.ramp.cooling, 0)
  return -spare(rule, warmth), warmth
end

Meter = {
  new = function(rule, now) return {rule = rule, at = now, used = 0, warmth = 0} end,

  read = function(rule, text, from)
    local at, used, warmth, after = decode('<ddd', text, from)
    return {rule = rule, at = at, used = used, warmth = warmth}, after
  end,

  write = function(m) return encode('<ddd', m.at, m.used, m.warmth), '' end,

  due = function(m, ahead, n, from)
    local rule, used, warmth = m.rule, caughtUp(m, from)
    local allowed = rule.code == BUCKET and rule.capacity - n * rule.permit or rule.capacity
    local missing = used + (ahead > 0 and costOf(rule, warmth, ahead * rule.permit) or 0) - allowed
    return missing > 0 and from + ceil(missing / rule.nano) or from
  end,

  charge = function(m, n, asOf, _, _, guest)
    local GUEST_DEBT = 60e9
    local rule, before, warmth = m.rule, caughtUp(m, asOf)
    local cost = costOf(rule, warmth, n * rule.permit)
    m.at, m.used, m.warmth = asOf, before + cost, rule.ramp and min(warmth + n * rule.permit, rule.ramp.warm) or 0
    if guest then -- It empties a Bucket at most. Other meters owe for its last call only.
      local debt = rule.code == BUCKET and 0 or min(cost, max(GUEST_DEBT * rule.nano, rule.permit))
      m.used = min(m.used, max(before, rule.capacity + debt))
    end
  end,

  refund = function(m, n, now, grant)
    local rule, used, warmth = m.rule, caughtUp(m, now)
    local lacked = grant.lacked * rule.permit
    if rule.permit > 1 then lacked = ceil(lacked - 2 ^ -10) end -- whole ticks, as they were before the division
    local rest = max(max(lacked, grant.permits * rule.permit) - max(now - grant.time, 0) * rule.nano, 0)
    local credit = min(n * rule.permit, rest)
    local colder = max(warmth - credit, 0)
    if rule.ramp then credit = credit + (beyond(rule.ramp, colder) - beyond(rule.ramp, warmth)) end
    m.at, m.used, m.warmth = now, max(used - min(credit, rest), -spare(rule, colder)), colder
  end,

  room = function(m, now)
    local rule, used, warmth = m.rule, caughtUp(m, now)
    local permit, stored, calls = rule.permit, rule.capacity - used, 0
    if stored >= 0 then
      calls = floor(stored / permit)
      if rule.ramp and warmth < rule.ramp.length then
        -- Cold permits cost more, so fewer may be covered: bisect for how many.
        local covered = 0
        calls = min(calls, 2 ^ 52)
        while covered < calls do
          local middle = ceil((covered + calls) / 2)
          if stored < costOf(rule, warmth, middle * permit) then calls = middle - 1 else covered = middle end
        end
      end
      if rule.code ~= BUCKET then calls = calls + 1 end -- the one that pays later
    end
    local needed = costOf(rule, warmth, (rule.code == BUCKET and calls + 1 or calls) * permit)
    if needed > rule.capacity + spare(rule, warmth) or needed < stored then return calls, 0 end
    return calls, ceil((needed - stored) / rule.nano)
  end,

  whole = function(m) return m.at + ceil((m.used + spare(m.rule, m.warmth)) / m.rule.nano) end,

  rested = function(m)
    local cooling = m.warmth > 0 and spare(m.rule, m.warmth) + m.warmth / m.rule.ramp.cooling or 0
    return m.at + ceil((m.used + cooling) / m.rule.nano)
  end,
}
