<!-- A breakpoint's condition, which saving counts over the whole grid. -->
<script lang="ts">
  import Code from '../../editor/Code.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import { useSession } from '../session.svelte';

  const { file, line }: { file: string; line: number } = $props();
  const session = useSession();
  const { api, cursor, info } = session;
  // svelte-ignore state_referenced_locally (The dialog is mounted for one line.)
  const known = session.breakpointAt(file, line);
  let condition = $state(known?.condition ?? '');
  let jumps = $state(true);

  async function save(): Promise<void> {
    const saved = await (known
      ? api.changeBreakpoint(known.id, { condition })
      : api.addBreakpoint({ file, line, condition }));
    await session.refresh('breakpoints');
    if (jumps && saved.first) cursor.jump(() => api.locate({ file: saved.file, line: saved.line, ...saved.first }));
    session.modal = undefined;
  }
</script>

<Dialog title="Breakpoint on line {line}" width={500} onclose={() => (session.modal = undefined)}>
  <div class="clip"><Code text={session.linesOf(file)[line - 1]?.trim() ?? ''} /></div>
  <Form verb="Count over the grid" onsubmit={save}>
    <label class="field">
      Condition, tested in every {info.thread_word} just before the line runs
      <input class="mono" placeholder="isnan(sum) && i > 100" spellcheck="false" bind:value={condition} />
    </label>
    <label class="row"><input type="checkbox" bind:checked={jumps} />Go to the first match</label>
  </Form>
</Dialog>
