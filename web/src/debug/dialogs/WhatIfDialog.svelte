<!-- Gives a variable another value at the cursor, and opens that run as a fork. -->
<script lang="ts">
  import { router } from '../../lib/router.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import { useSession } from '../session.svelte';

  const given: { expression: string; value: string } = $props();
  const session = useSession();
  const stop = session.cursor.view?.stop;
  // svelte-ignore state_referenced_locally (They are only what the fields begin with.)
  const change = $state({ expression: given.expression, value: given.value, all_threads: false });

  async function run(): Promise<void> {
    if (!stop) return;
    const fork = await router.stayingFor(session.api.fork({ set: [{ ...change, moment: stop.moment }] }));
    if (fork) router.go(`sessions/${fork.id}?tab=compare`);
  }
</script>

<Dialog title="What if" onclose={() => (session.modal = undefined)}>
  <p class="muted">
    Runs the launch again as a fork. {stop && `In ${session.who(stop.thread, stop.block)}`} the value changes just before
    pass
    {stop?.hit} of line {stop?.line}.
  </p>
  <Form verb="Run" onsubmit={run}>
    <label class="field">Variable or element<input class="mono" required bind:value={change.expression} /></label>
    <label class="field">
      New value
      <!-- svelte-ignore a11y_autofocus (It is what the dialog was opened to ask.) -->
      <input
        class="mono"
        required
        autofocus
        bind:value={change.value}
        onfocus={(event) => event.currentTarget.select()}
      />
    </label>
    <label class="row">
      <input type="checkbox" bind:checked={change.all_threads} />In every {session.info.thread_word} of the grid
    </label>
  </Form>
</Dialog>
