// Short messages about something that a person just did.

const SECONDS = { info: 4, error: 12, undoable: 20 };

interface Notice {
  text: string;
  kind: keyof typeof SECONDS;
  undo?: () => void;
}

export const notice = $state<Notice>({ text: '', kind: 'info' });
let timer: ReturnType<typeof setTimeout> | undefined;

export function tellWithUndo(text: string, undo: () => void): void {
  tell(text, 'undoable');
  notice.undo = () => {
    notice.text = '';
    undo();
  };
}

export function tell(text: string, kind: Notice['kind'] = 'info'): void {
  Object.assign(notice, { text, kind, undo: undefined });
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
