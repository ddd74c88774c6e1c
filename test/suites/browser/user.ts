import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';

export function launchChromium(): Promise<Browser> {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const executablePath = folders.map((folder) => join(folder, 'chromium')).find(existsSync);
  if (!executablePath) throw new Error('This suite needs chromium on PATH');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath, args });
}

/** A person with a browser profile of their own, who signs in and consents wherever they are sent. */
export async function userAt(browser: Browser, name: string) {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  // The provider's pages ask for a web font.
  await context.route(
    (url) => url.hostname !== '127.0.0.1',
    (route) => route.abort(),
  );
  const sentTo: URL[] = [];

  /** Resolves to the address that the login ends at. */
  async function visit(url: URL): Promise<URL> {
    sentTo.push(url);
    const page = await context.newPage();
    page.setDefaultTimeout(15_000);
    await page.goto(url.href);
    if (page.url().includes('error=')) throw new Error(`The login was refused: ${page.url()}`);
    if (await page.locator('[name=login]').count()) {
      await page.fill('[name=login]', name);
      await page.fill('[name=password]', 'any');
      await page.getByRole('button', { name: 'Sign-in' }).click();
    }
    await page.getByRole('button', { name: 'Continue' }).click();
    await page.waitForURL(({ searchParams }) => searchParams.has('code'), { waitUntil: 'commit' });
    return new URL(page.url());
  }
  return { visit, sentTo };
}
