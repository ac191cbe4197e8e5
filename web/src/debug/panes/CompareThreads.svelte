<!-- The first place where the cursor's thread and another go different ways, or disagree. -->
<script lang="ts">
  import type { Parting } from '../../api/types';
  import { capitalised } from '../../lib/words';
  import Form from '../../ui/Form.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { useSession } from '../session.svelte';
  import PartingView from './PartingView.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  // svelte-ignore state_referenced_locally (It is only the box's first value.)
  let other = $state((view.stop.thread + 1) % session.nThreads);
  let variables = $state('');
  let found = $state.raw<{ parting?: Parting | null; caveats: string[]; pair: string }>();

  /** Parted by commas outside brackets, or by the spaces between two names. */
  const listed = (text: string): string[] =>
    text
      .split(/,(?![^([]*[)\]])|(?<=[\w\]])\s+(?=[A-Za-z_])(?![^(]*\))/)
      .map((part) => part.trim())
      .filter(Boolean);

  async function compare(): Promise<void> {
    found = undefined;
    const pair = `${session.who(view.stop.thread)} and ${session.who(other)}`;
    found = {
      pair,
      ...(await session.api.compareThreads({
        moment: view.stop.moment,
        other,
        variables: listed(variables),
      })),
    };
  }
</script>

<Form verb="Find where they part" isInline onsubmit={compare}>
  <label class="field">
    {capitalised(session.who(view.stop.thread))} against number<input
      class="mono"
      type="number"
      required
      min="0"
      max={session.nThreads - 1}
      bind:value={other}
    />
  </label>
  <label class="field">
    Variables or expressions that should agree, if any<input class="mono" spellcheck="false" bind:value={variables} />
  </label>
</Form>
{#if found?.parting}<PartingView parting={found.parting} />{:else if found}<p>
    {#if found.caveats.length}
      No difference was found between {found.pair}, but <Prose text={found.caveats.join('; ')} />.
    {:else}
      The recordings of {found.pair} agree from start to end.
    {/if}
  </p>{/if}
