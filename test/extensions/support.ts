export const INFO = { name: 'extended', version: '1.0.0' };

export function manifest(name: string): string {
  return `---\nname: ${name}\ndescription: About ${name}\n---\nBody`;
}
