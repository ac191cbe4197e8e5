<!-- The idea, the keys and the marks. -->
<script lang="ts">
  import Dialog from '../../ui/Dialog.svelte';
  import { BINDINGS, isAllowed } from '../keys';
  import Value from '../lanes/Value.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
</script>

<Dialog title="How to get around" width={720} onclose={() => (session.modal = undefined)}>
  <p class="muted">
    The kernel has already run, and you are moving through its recording. The cursor is one thread, just before it runs
    a line. The table shows every other thread at its own pass of that line. Click a variable, or double-click a cell,
    to see where its value came from. The browser’s Back undoes a jump.
  </p>
  <div class="groups">
    {#each Object.entries(BINDINGS) as [group, bindings] (group)}
      <section>
        <h3>{group}</h3>
        {#each bindings.filter((binding) => isAllowed(session, binding)) as { keys, text } (text)}
          <div class="row">
            <span class="grow">{text}</span>{#each keys as key (key)}<kbd>
                {key.replace(/^[A-Z]$/, 'Shift+$&')}
              </kbd>{/each}
          </div>
        {/each}
      </section>
    {/each}
  </div>
  <div class="marks muted">
    <span class="mono"><Value cell={{ value: 1.5, text: '1.5', was: '1' }} /></span>changed since the last stop
    <span class="mono"><Value cell={{ value: 9000, text: '9000', isOutlier: true }} /></span>far from the other threads
    <span class="mono"><Value cell={{ value: 2.5, text: '2.5', isUnordered: true }} /></span>another thread writes it,
    in no order
    <span class="mono"><Value cell={{ value: 'nan', text: 'NaN' }} /></span>not a finite number
  </div>
</Dialog>

<style>
  .groups {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 12px 36px;
  }
  .row {
    gap: 4px;
    height: 22px;
  }
  .marks {
    display: grid;
    grid-template-columns: 76px 1fr 76px 1fr;
    gap: 4px 10px;
    align-items: center;
  }
  .mono {
    display: flex;
  }
</style>
