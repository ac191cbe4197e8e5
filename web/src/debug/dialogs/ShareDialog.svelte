<!-- What a session's owner may do: name it, say who sees it, and delete it. -->
<script lang="ts">
  import { unsaved } from '../../api/unsaved.svelte';
  import { attempt } from '../../lib/notices.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { ago } from '../../lib/words';
  import Choice from '../../ui/Choice.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Form from '../../ui/Form.svelte';
  import Icon from '../../ui/Icon.svelte';
  import Secret from '../../ui/Secret.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { api } = session;
  const links = resource(api.links);
  let name = $state(session.info.name);
  let made = $state<{ id: number; address: string }>();

  async function addLink(): Promise<void> {
    const { id, secret } = await api.addLink();
    made = { id, address: router.hrefWith(secret) };
    await links.refresh();
  }

  async function remove(): Promise<void> {
    if (!confirm(`Delete “${session.info.name}” with its breakpoints and snapshots?`)) return;
    await api.remove();
    router.go('./');
  }
</script>

<Dialog title="Sharing and settings" width={500} onclose={() => (session.modal = undefined)}>
  <Form verb="Rename" isInline onsubmit={() => unsaved.submit(api.id, { kind: 'session', change: { name } })}>
    <label class="field grow">Name<input required bind:value={name} /></label>
  </Form>
  <div class="row">
    <h3 class="grow">Who can open it</h3>
    <Choice
      label="Who can open it"
      options={{ private: 'Its owner', team: 'The whole team' }}
      bind:value={
        () => session.info.visibility, (visibility) => session.save({ kind: 'session', change: { visibility } })
      }
    />
  </div>
  <div class="row">
    <div class="grow">
      <h3>Links</h3>
      <p class="muted">Anyone who has one sees this session, and no other. Those made here are read-only.</p>
    </div>
    <button class="button" onclick={() => attempt(addLink)}><Icon name="link" />Make a link</button>
  </div>
  {#each links.value ?? [] as { id, created, can_mark } (id)}
    <div class="row">
      {#if made?.id === id}<Secret what="Link" text={made.address} />{:else}<span class="grow">
          Made {ago(created)}{can_mark ? ' by a command. Its holders can leave marks.' : ''}
        </span>{/if}
      <button class="button" onclick={() => attempt(() => api.removeLink(id).then(links.refresh))}>Revoke</button>
    </div>
  {/each}
  <div class="row foot">
    <button class="button" onclick={() => attempt(remove)}>
      <span class="row error"><Icon name="trash" />Delete the session</span>
    </button>
  </div>
</Dialog>

<style>
  .foot {
    justify-content: flex-end;
    padding-top: 14px;
    border-top: 1px solid var(--border);
  }
</style>
