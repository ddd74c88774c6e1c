import type { Client } from 'mcpwire/client';
import { SkillsClient } from 'mcpwire/client/ext/skills';

/** Loads each skill as a host would: SKILL.md, then its other files. Only a failed verification stops it. */
async function loadEverySkill(client: Client): Promise<void> {
  const host = new SkillsClient(client);
  for (const skill of (await host.list()).skills) {
    await host.read(skill);
    for (const { uri } of skill.resources === 'dynamic' ? [] : skill.resources) await host.read(skill, uri);
  }
}

export const SKILLS_SCENARIOS: Record<string, (client: Client) => Promise<unknown>> = {
  'sep-2640-client-no-prefetch': (client) => new SkillsClient(client).list(),
  'sep-2640-client-verify-digest': loadEverySkill,
  'sep-2640-client-verify-size': loadEverySkill,
  'sep-2640-client-verify-frontmatter': loadEverySkill,
};
