<!-- One person's tokens. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import { attempt } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import { ago } from '../lib/words';
  import Form from '../ui/Form.svelte';
  import Secret from '../ui/Secret.svelte';

  const { person }: { person: number } = $props();
  const tokens = resource(() => answer(api.GET('/people/{person}/tokens', { params: { path: { person } } })));
  let label = $state('');
  let made = $state<{ id: number; secret?: string | null }>();

  async function add(): Promise<void> {
    made = await answer(api.POST('/people/{person}/tokens', { params: { path: { person } }, body: { label } }));
    label = '';
    await tokens.refresh();
  }

  async function revoke(id: number, isInUse: boolean): Promise<void> {
    const warning = 'This browser is signed in with that token. Revoke it, and be signed out until you have another?';
    if (isInUse && !confirm(warning)) return;
    await attempt(() =>
      answer(api.DELETE('/people/{person}/tokens/{id}', { params: { path: { person, id } } })).then(tokens.refresh),
    );
  }
</script>

<div class="stack">
  {#if tokens.error}<p class="error" role="alert">{tokens.error.message}</p>{/if}
  {#each tokens.value?.tokens ?? [] as token (token.id)}
    <div class="row">
      <b>{token.label}</b>
      {#if token.is_in_use}<span class="chip">this browser</span>{/if}
      {#if made?.id === token.id && made.secret}
        <span class="warning">shown only this once</span><Secret what="Token" text={made.secret} />
      {:else}
        <span class="muted grow">made {ago(token.created)}</span>
      {/if}
      <button class="button" aria-label="Revoke {token.label}" onclick={() => revoke(token.id, token.is_in_use)}>
        Revoke
      </button>
    </div>
  {/each}
  <Form verb="Make a token" isInline onsubmit={add}>
    <input required aria-label="What the token is for" placeholder="For: laptop, ci…" bind:value={label} />
  </Form>
</div>

<style>
  .stack {
    padding: 12px;
  }
</style>
