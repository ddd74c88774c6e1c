// Loaded into every measured process, to tell the benchmark what the process has used.

export interface Usage {
  /** User and system time, of all threads. */
  cpuMicroseconds: number;
  peakRssBytes: number;
  heapBytes: number;
}

process.on('message', (message: { usage?: boolean; collect?: boolean }) => {
  if (!message.usage) return;
  if (message.collect) globalThis.gc?.();
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const usage: Usage = {
    cpuMicroseconds: userCPUTime + systemCPUTime,
    peakRssBytes: maxRSS * 1024,
    heapBytes: process.memoryUsage().heapUsed,
  };
  process.send?.(usage);
});

process.on('disconnect', () => process.exit());
