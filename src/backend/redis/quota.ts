import { HELD_PER_FREE, ShareRule } from '../../util/share.js';
import type { BackendQuota, Charge } from '../backend.js';
import type { RedisConnection } from './connection.js';

/**
 * Lua helpers over a quota's four Redis keys (format 1). `holdings` maps a key to its amount and account, and `totals`
 * an account (`user <owner>`, `evictable` or `all`) to its sum. `expiry` and `evictable` are sorted sets of keys.
 */
const COMMON = `
local holdings, totals, expiry, evictable = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local key, now = ARGV[1], tonumber(ARGV[2])
local function total(account) return tonumber(redis.call('HGET', totals, account) or 0) end
local function count(account, change)
  for _, name in ipairs({ account, 'all' }) do
    if redis.call('HINCRBY', totals, name, change) <= 0 then redis.call('HDEL', totals, name) end
  end
end
local function take(name)
  local holding = redis.call('HGET', holdings, name)
  if not holding then return 0 end
  local amount, account = string.match(holding, '^(%d+) (.*)$')
  count(account, '-' .. amount)
  redis.call('HDEL', holdings, name)
  return tonumber(amount)
end
local function put(account, amount)
  redis.call('HSET', holdings, key, string.format('%d %s', amount, account))
  count(account, string.format('%d', amount))
end
local function remove(name)
  redis.call('ZREM', expiry, name)
  redis.call('ZREM', evictable, name)
  return take(name)
end
`;

/** The rules of `MemoryQuota.charge`. Returns what the owner then holds, or 0 for a refusal. */
const CHARGE = `${COMMON}
local owner, amount, ttl, max = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
for _, name in ipairs(redis.call('ZRANGEBYSCORE', expiry, 0, now, 'LIMIT', 0, 1000)) do remove(name) end
local account = 'user ' .. owner
local own, free = total(account), max - total('all') + total('evictable')
local needed = ARGV[7] == 'headroom' and own + amount or amount
if needed > free or (ARGV[9] == 'share' and own > 0 and own + needed > ${HELD_PER_FREE} * (free - needed)) then return 0 end
while total('all') + amount > max do
  local oldest = redis.call('ZPOPMIN', evictable)[1]
  if not oldest then break end
  remove(oldest)
  redis.call('DEL', ARGV[8] .. oldest)
end
put(account, remove(key) + amount)
redis.call('ZADD', expiry, now + ttl, key)
for _, name in ipairs({ holdings, totals, expiry }) do
  if redis.call('PTTL', name) < ttl then redis.call('PEXPIRE', name, ARGV[5]) end
end
return own + amount`;

const RELEASE = `${COMMON} remove(key)`;

const MARK_EVICTABLE = `${COMMON}
local ttl = redis.call('PTTL', expiry)
local amount = take(key)
if amount == 0 then return end
put('evictable', amount)
redis.call('ZADD', evictable, now, key)
for _, name in ipairs(KEYS) do redis.call('PEXPIRE', name, math.max(ttl, 1)) end`;

/** A quota that all instances share. Evicting a key also deletes the store's record with that key. */
export class RedisQuota implements BackendQuota {
  max: number;
  readonly #connection: RedisConnection;
  readonly #keys: string[];
  readonly #rule = new ShareRule();

  constructor(connection: RedisConnection, name: string, max: number) {
    this.max = max;
    this.#connection = connection;
    const parts = ['holdings', 'totals', 'expiry', 'evictable'];
    this.#keys = parts.map((part) => `${connection.prefix}v1:quota:${name}:${part}`);
  }

  async charge(key: string, charge: Charge): Promise<boolean> {
    return (await this.chargeAndCount(key, charge)) > 0;
  }

  /** Resolves with all that the owner now holds, or 0 if it was refused. */
  async chargeAndCount(key: string, { owner, amount, ttlMs, headroom }: Charge): Promise<number> {
    const terms = [owner, amount, Math.ceil(ttlMs), this.max, headroom ? 'headroom' : '', this.#connection.prefix];
    const share = this.#rule.appliesTo(owner) ? 'share' : '';
    return Number(await this.#connection.runScript(CHARGE, this.#keys, key, Date.now(), ...terms, share));
  }

  async release(key: string): Promise<void> {
    await this.#connection.runScript(RELEASE, this.#keys, key, Date.now());
  }

  async markEvictable(key: string): Promise<void> {
    await this.#connection.runScript(MARK_EVICTABLE, this.#keys, key, Date.now());
  }
}
