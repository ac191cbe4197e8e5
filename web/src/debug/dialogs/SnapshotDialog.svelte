<!-- Names a snapshot of the table as it was when the dialog opened. -->
<script lang="ts">
  import { unsaved } from '../../api/unsaved.svelte';
  import { freshId } from '../../lib/ids';
  import { tell } from '../../lib/notices.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const view = session.cursor.view;
  let name = $state(
    view ? `Line ${view.line}${view.frame ? `, above line ${view.stop.line}` : ''}, pass ${view.stop.hit}` : '',
  );
  let note = $state('');

  async function save(): Promise<void> {
    if (!view) return;
    const expressions = view.columns.filter(({ role }) => role !== 'variable').map(({ data }) => data.expression);
    const snapshot = {
      name,
      note,
      moment: view.stop.moment,
      frame: view.frame,
      expressions,
      variables: true,
      filter: view.filter?.error ? undefined : view.filter?.expression,
      request_id: freshId(),
    };
    const saved = await unsaved.submit(session.api.id, { kind: 'snapshot', snapshot });
    session.modal = undefined;
    if (saved) tell('Saved under Snapshots');
  }
</script>

<Dialog title="Snapshot" onclose={() => (session.modal = undefined)}>
  <p class="muted">Keeps the lane table as it is now, on a page of its own.</p>
  <Form verb="Save" onsubmit={save}>
    <label class="field">
      Name<input required bind:value={name} onfocus={(event) => event.currentTarget.select()} />
    </label>
    <label class="field">Note<textarea rows="3" bind:value={note}></textarea></label>
  </Form>
</Dialog>
