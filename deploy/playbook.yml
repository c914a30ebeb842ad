# Runs `avedge deploy` for each board of an inventory: one board first, then the rest if that went well.
#
#   ansible-playbook -i boards.ini deploy/playbook.yml -e avedge_model=$PWD/robot.avedge
#
# For all boards or for each: avedge_model (none installs only the runtime), avedge_config, and avedge_options, a list
# of further arguments. Give paths in full. --check is a dry run. sudo's password, if the boards
# want one, is the variable ansible_become_password. It needs ansible-core 2.16 or later.
- name: Deploy avedge
  hosts: all
  gather_facts: false
  serial: [1, "100%"]
  vars:
    ssh_options: >-
      {{ (['User=' ~ ansible_user] if ansible_user | default(none) else [])
       + (['Port=' ~ ansible_port] if ansible_port | default(none) else [])
       + (['IdentityFile="' ~ ansible_ssh_private_key_file ~ '"'] if ansible_ssh_private_key_file is defined else []) }}
  tasks:
    - name: Send the runtime, the model and the settings
      # Not delegate_to, under which the board's own address and user would be hidden.
      connection: local
      become: false
      check_mode: false
      vars:
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      ansible.builtin.command:
        argv: >-
          {{ ['avedge', 'deploy', '--json'] + avedge_options | default([])
           + ssh_options | map('regex_replace', '^', '--ssh-option=') | list
           + (['--dry-run'] if ansible_check_mode else [])
           + (['--config=' ~ avedge_config] if avedge_config is defined else [])
           + (['--sudo-password-stdin'] if ansible_become_password is defined else [])
           + (['--', avedge_model] if avedge_model is defined else ['--setup', '--'])
           + [ansible_host | default(inventory_hostname)] }}
        stdin: "{{ ansible_become_password | default(omit) }}"
        expand_argument_vars: false
      no_log: "{{ ansible_become_password is defined }}"
      register: result
      failed_when: false
      changed_when: result.rc == 0 and (result.stdout | from_json).outcome not in ['unchanged', 'would change nothing']

    - name: Report
      ansible.builtin.assert:
        that: result.rc == 0
        success_msg: "{{ result.stdout | default('') }}"
        fail_msg: "{{ result.stderr | default(result.msg) }}"
