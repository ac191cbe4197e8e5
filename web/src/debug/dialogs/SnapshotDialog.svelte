<!-- Names a snapshot of the table as it was when the dialog opened. -->
<script lang="ts">
  import { tell } from '../../lib/notices.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const view = session.cursor.view;
  let name = $state(view ? `Line ${view.stop.line}, pass ${view.stop.hit}` : '');
  let note = $state('');

  async function save(): Promise<void> {
    if (!view) return;
    const expressions = view.columns.filter(({ role }) => role !== 'variable').map(({ data }) => data.expression);
    await session.api.addSnapshot({
      name,
      note,
      moment: view.stop.moment,
      frame: view.frame,
      expressions,
      variables: true,
    });
    await session.refresh('snapshots');
    session.modal = undefined;
    tell('Saved under Snapshots');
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
