<!-- A breakpoint's condition, which saving counts over the whole grid. -->
<script lang="ts">
  import type { Breakpoint } from '../../api/types';
  import { unsaved } from '../../api/unsaved.svelte';
  import Code from '../../editor/Code.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import { useSession } from '../session.svelte';

  const { file, line, id }: { file: string; line: number; id?: number } = $props();
  const session = useSession();
  const { api, cursor, info } = session;
  // svelte-ignore state_referenced_locally (The dialog is mounted for one line.)
  let condition = $state(session.breakpointsAt(file, line).find((known) => known.id === id)?.condition ?? '');
  let jumps = $state(true);

  async function save(): Promise<void> {
    const saved = await unsaved.submit<Breakpoint>(api.id, { kind: 'breakpoint', file, line, id, to: { condition } });
    if (jumps && saved?.first) cursor.jump(() => api.locate({ file: saved.file, line: saved.line, ...saved.first }));
    session.modal = undefined;
  }
</script>

<Dialog title="Breakpoint on line {line}" width={500} onclose={() => (session.modal = undefined)}>
  <div class="clip"><Code isPython={session.isPython} text={session.linesOf(file)[line - 1]?.trim() ?? ''} /></div>
  <Form verb="Count over the grid" onsubmit={save}>
    <label class="field">
      Condition, tested in every {session.isTriton ? info.block_word : info.thread_word} just before the line runs
      <input
        class="mono"
        placeholder="isnan(sum) {session.isPython ? 'and' : '&&'} i > 100"
        spellcheck="false"
        bind:value={condition}
      />
    </label>
    <label class="row"><input type="checkbox" bind:checked={jumps} />Go to the first match</label>
  </Form>
</Dialog>
