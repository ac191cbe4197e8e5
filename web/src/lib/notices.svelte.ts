// Short messages about something that a person just did.

const SECONDS = { info: 4, error: 12 };

export const notice = $state<{ text: string; kind: keyof typeof SECONDS }>({ text: '', kind: 'info' });
let timer: ReturnType<typeof setTimeout> | undefined;

export function tell(text: string, kind: keyof typeof SECONDS = 'info'): void {
  Object.assign(notice, { text, kind });
  clearTimeout(timer);
  timer = setTimeout(() => (notice.text = ''), SECONDS[kind] * 1000);
}

/** Does something on a person's behalf, and tells them if it fails. */
export async function attempt(action: () => Promise<unknown>): Promise<void> {
  try {
    await action();
  } catch (error) {
    tell((error as Error).message, 'error');
  }
}

export async function copy(text: string, what: string, remark = ''): Promise<void> {
  // Browsers give no clipboard to a page served over plain HTTP from another machine.
  if (!isSecureContext) return void prompt(`Copy the ${what.toLowerCase()}:`, text);
  await attempt(() => navigator.clipboard.writeText(text).then(() => tell(`${what} copied${remark}`)));
}
