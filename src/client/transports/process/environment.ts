const ON_WINDOWS = [
  'APPDATA',
  'COMSPEC',
  'HOMEDRIVE',
  'HOMEPATH',
  'LOCALAPPDATA',
  'PATH',
  'PATHEXT',
  'PROCESSOR_ARCHITECTURE',
  'PROGRAMFILES',
  'SYSTEMDRIVE',
  'SYSTEMROOT',
  'TEMP',
  'USERNAME',
  'USERPROFILE',
];
const ELSEWHERE = ['HOME', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'USER'];

/** The variables that a server inherits. The rest may hold secrets that it should not see. */
export const DEFAULT_INHERITED_ENV_VARS: string[] = process.platform === 'win32' ? ON_WINDOWS : ELSEWHERE;

/** The part of this process's environment that a child gets. */
export function getDefaultEnvironment(): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const name of DEFAULT_INHERITED_ENV_VARS) {
    const value = process.env[name];
    // Skip exported shell functions, which old shells would execute.
    if (value !== undefined && !value.startsWith('()')) environment[name] = value;
  }
  return environment;
}
